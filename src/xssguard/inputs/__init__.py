"""Requests, bodies, logs and captures, read into fields."""
