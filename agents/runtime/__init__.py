"""What runs the agents: the Faust adapter, the worker, its leases and tables, and the training process."""
