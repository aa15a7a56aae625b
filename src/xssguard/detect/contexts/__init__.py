"""Place a reading in each page context and ask real parsers what it becomes."""
