"""A model of what each load-balancer allocator will do.

`pool_set` holds an allocator's pools, `model` makes its decisions, and `forecast` compares them across a change.
"""
