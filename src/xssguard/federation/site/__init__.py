"""A member site: its values, its privacy ledger, and its review of a candidate."""
