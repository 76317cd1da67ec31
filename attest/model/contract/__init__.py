"""`attest.yaml`: as written, as loaded, and the loaders between."""
