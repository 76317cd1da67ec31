"""Writes logged entries in other people's formats, so that nobody needs attest to check them.

`export.py` finds the entry, chooses the format and the signer, and writes the files. Each other file builds documents:

| File | Formats | Signature |
|---|---|---|
| sigstore.py | `sigstore` | the entry's own |
| prov.py | `prov` | none |
| intoto.py | `test-result`, `vsa` | a new one |
| credential.py | `vc` | a new one |

The format `dsse` is the entry's envelope as it was logged, and needs no file.
"""
