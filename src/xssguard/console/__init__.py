"""The console: see alerts, triage them, and turn that into exceptions and training rows."""
