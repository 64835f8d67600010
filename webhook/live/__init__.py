"""State kept current by watches, and made consistent on demand."""
