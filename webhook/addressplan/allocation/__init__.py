"""What each load balancer's allocator will do: `stock` has its pools, `model` its decisions, `forecast` the change."""
