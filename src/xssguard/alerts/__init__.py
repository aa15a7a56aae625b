"""Redaction, alert sinks and metrics."""
