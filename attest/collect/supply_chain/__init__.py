"""Collects other parties' attestations, SBOMs and VEX documents from disk.

`attestation` wraps each signed statement with its original, so that the verifier can check it again. `sbom` and `vex`
read documents that nobody has signed, and share `unsigned`. What the documents mean is decided in
`attest.model.third_party`, which the verifier uses too.
"""
