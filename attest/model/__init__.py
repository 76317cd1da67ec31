"""What attest reads and writes, as types and the code that checks them. It touches no disk, network or clock.

`statements/` is what is signed and logged, and `summary.py` puts an entry in one line. `contract/` and
`trust/` load the two files that a verdict is judged by, through the strict reader in `yaml/`. `collectors/` declares
the collectors that a contract may name. `results/` has verdicts and receipts, and `http_api/` what a server and its
clients exchange. `third_party/` reads other parties' attestations, and `language/` sentences and quantities.
`vocabulary.py` and `times.py` are shared by all of these, and `json_schemas.py` derives the published schemas.
"""
