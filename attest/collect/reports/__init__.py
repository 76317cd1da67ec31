"""Reads reports of tests, coverage and scans into facts and problems.

`reader.Reports` is the way in, for `attest run --report` and for `collect report` (in `collector`). It opens each file
as a `report_file.ReportFile`, and looks up its format in the table in `formats`. The format's own module adds the
file's contents to a running total: `tally.Tally` for tests, `sarif.Findings` for scans, and
`coverage.measured.Coverage`. To add a format, write its reader, and give it a row in that table.
"""
