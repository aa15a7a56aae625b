"""The `xssguard` command."""
