"""What the middlewares and the server share: spooling, ruling, refusing and reporting."""
