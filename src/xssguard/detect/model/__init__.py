"""Installing, signing and running model bundles."""
