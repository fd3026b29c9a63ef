"""Runs the user's own Python on tensors that have no data, and records what it asks of the GPU."""
