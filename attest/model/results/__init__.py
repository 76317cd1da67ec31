"""The documents that attest hands out, as types.

`verdict` is the answer to a question. `receipt` is the file from which a stranger can recompute a verdict, and
`item_file` carries signed items to a log from a place that has none. These modules only give the shapes, and parse
them: `verify/` does the checking.
"""
