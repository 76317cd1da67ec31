"""The public Python API, which the command line calls too. It turns arguments into calls of `workspace/`.

`Workspace` (workspace.py) is made of one class for each job, over the state in base.py:

| File | Calls |
|---|---|
| capturing.py | `start`, `record`, `run`, `collect`, `outcome`, `import_items`, `revoke`, `bind`, `batch` |
| judging.py | `verify`, `check`, `collect_contract`, `export_trust` |
| browsing.py | `list`, `show`, `history`, `replay`, `audit`, `report` |
| evaluating.py | `eval`, `compare` |
| citing.py | `cite`, `claims`, `revise` |

standalone.py has the calls that need no workspace, results.py the types that stand in for internal ones, and
pages.py writes HTML files.
Whatever is public here is promised for ever. Each call imports its use case itself, to keep start-up short.
"""
