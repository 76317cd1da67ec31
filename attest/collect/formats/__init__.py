"""One reader for each format of report."""
