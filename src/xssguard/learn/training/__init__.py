"""From labelled rows to a trained, hardened bundle."""
