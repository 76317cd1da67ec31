"""Byte formats: strict JSON, DSSE, Merkle proofs, signed notes and log leaves."""
