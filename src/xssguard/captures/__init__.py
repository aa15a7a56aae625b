"""Logs, captures and files of values, read as a stream of records."""
