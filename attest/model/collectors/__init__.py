"""Declares each collector once: its parameters, what it provides, its flags and help, and where its code is.

A collector is a subclass of `method.Method`. Its fields are the parameters, and its `declaration` (the types are in
`declaration.py` and `spellings.py`) says the rest. The classes are grouped like the folders of `attest.collect`, which
hold the code that observes: `command.py`, `reports.py`, `tree.py`, `supply_chain.py`, `traces.py`, `quotes.py` and
`readbacks.py`. `catalog.py` lists them all, and the contract's syntax, its JSON Schema, `attest collect`, advice and
summaries are derived from that list. `parameters.py` compares parameters as evidence records them, and
`sql_tokens.py` reads just enough SQL to check a query.
"""
