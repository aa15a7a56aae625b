"""What the coordinator and the sites agree on: messages, settings and the secure sum."""
