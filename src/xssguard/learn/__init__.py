"""Data sets, models, training and evaluation. Needs the `train` extra."""
