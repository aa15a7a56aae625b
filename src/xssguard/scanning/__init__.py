"""The parts of `xssguard scan`: finding files, judging records, and the reports."""
