"""Finds and opens a workspace: its paths, contract, trust, keys and log.

Every use case takes a `WorkspaceContext` (context.py), which only holds the parts together:

| Part | File | Job |
|---|---|---|
| `locations` | locations.py | where the workspace and its files are, and whether it exists |
| `config` | config_files.py | the trust files, the contract's file and the redaction patterns |
| `backend` | backends.py | the log and its snapshots, here or behind a server |
| `contracts` | pinned.py | the contract that applies, which a run may have pinned |
| `writer` | writer.py | hands signed entries to the backend, at once or in a batch |
| `outputs` | outputs.py | where receipts and reports may be written |

Each part opens what it needs on first use, so a command pays only for what it touches.
"""
