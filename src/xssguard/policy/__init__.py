"""The operator's configuration and the actions that follow from it."""
