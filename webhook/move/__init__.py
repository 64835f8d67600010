"""`ipwarden move`: giving Services new ClusterIPs in place. docs/move.md describes each write."""
