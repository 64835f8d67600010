"""What each controller wants to exist."""
