"""Traces and CSP reports: what the console and a guarded site both do with them."""
