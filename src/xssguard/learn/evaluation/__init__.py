"""Measuring a model on labelled data."""
