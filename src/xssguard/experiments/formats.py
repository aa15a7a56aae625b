"""The version of an experiment's file, its saved trials and its figures."""

FORMAT_VERSION = 1
