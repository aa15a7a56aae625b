"""The measurements in docs/results/federation-results.md."""
