"""The operator's own rules and lists."""
