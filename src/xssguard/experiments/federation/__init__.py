"""The measurements in docs/federation-results.md."""
