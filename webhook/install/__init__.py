"""What gets installed in a cluster, and checks of an install."""
