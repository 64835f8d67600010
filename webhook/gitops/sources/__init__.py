"""What a cluster receives from a repository: a file for each way of rendering, and the walk that joins them."""
