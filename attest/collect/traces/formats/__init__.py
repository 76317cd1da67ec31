"""The formats of traces, with one file for each.

A format has a function that recognises it from a file's first records, and one that reads all the records as a `Trace`.
To add one, write those two and give them a row in `table.py`. Formats that are a list of messages build their trace
with `conversation.py`.
"""
