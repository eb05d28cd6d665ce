"""The network, the one training loop, and its checkpoints."""
