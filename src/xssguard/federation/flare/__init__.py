"""NVIDIA FLARE as transport, identity and job runner."""
