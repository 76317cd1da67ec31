"""The append-only log: storage, the rules for appending, seals and audits."""
