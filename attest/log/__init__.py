"""The append-only log: its storage, the rules for appending, seals, audits, and the client of a log's server.

`log.Log` is the only writer. It checks new entries against `rules`, files them under the keys of `index`, and commits
them together with a new signed checkpoint. Its rows live in a `store.Store`, which is `sqlite` or `postgres`. A store
is never believed: a `reader.Reader` proves every entry that it opens against a checkpoint.

`client.RemoteLog` does the same for a log behind a server. It speaks through `connection`, remembers the last
checkpoint in `seen`, and keeps what it could not send in `unsent`.

`audit` checks a whole log. `examining` opens each entry, on the processes of `workers`, and `rebuilt` makes the
indexes anew for comparison. `tiles` writes and reads a log as static files, and `witnessing` has it cosigned.
"""
