"""Browser-checked adversarial samples for hardening our own model."""
