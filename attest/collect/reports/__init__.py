"""Test and scan reports, with one reader for each format."""
