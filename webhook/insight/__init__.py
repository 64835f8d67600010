"""What is wrong with a cluster, how full it is, and why."""
