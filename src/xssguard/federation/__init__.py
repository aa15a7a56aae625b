"""Federated training. Only `flare` knows the engine; the rest is plain logic over messages."""
