"""Signs and logs new entries: evidence, outcomes, the starts of runs, and changes to other entries.

Evidence takes one path through these files, from top to bottom:

| File | Job |
|---|---|
| commands.py | `record`, `run` and `collect`: works out which collector the caller means |
| collection.py | runs one collector, and logs what it observed |
| attempts.py | logs that the collector is about to start, or that it could not look |
| cut_down.py | stores less of a result that cannot be stored whole |
| evidence.py | `Capture`, which applies the contract: its redaction patterns, its collectors and the subject |
| choose_claims.py | decides which claims an item names |
| commit_scope.py | keeps a build from stating a commit that it was not built from |
| signer.py | signs the entry, and hands it to the log or to the file that `--out` names |

item_files.py writes and imports such files. runs.py starts a run and logs what it changed. lifecycle.py logs
outcomes, revocations, erasures and bindings.

Whatever can be refused is refused before a collector runs, because a refusal afterwards would lose its failure.
"""
