"""Clean the offending values of a request, and leave the rest as it was sent."""
