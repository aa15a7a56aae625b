"""Reading, generating and splitting labelled data."""
