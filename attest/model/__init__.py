"""What attest reads and writes: statements, contracts, trust, verdicts and receipts."""
