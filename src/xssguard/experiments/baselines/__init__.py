"""The detectors that the papers compare their own with."""
