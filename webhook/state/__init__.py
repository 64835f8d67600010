"""What is known of a cluster: objects, and indexes over them."""
