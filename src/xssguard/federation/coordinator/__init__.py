"""The coordinator: rounds, checkpoints and publishing."""
