"""What a page did with a field: where it came back, and whether it runs there."""
