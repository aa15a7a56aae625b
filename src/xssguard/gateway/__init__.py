"""The gateway and the decision service. Needs the `server` extra."""
