"""Decoding and windows over text."""
