"""The rules, a file per subject, and the engine that runs them."""
