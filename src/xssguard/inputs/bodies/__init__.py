"""Request bodies, read into fields."""
