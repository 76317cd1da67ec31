"""Writes, countersigns and verifies receipts: files that let someone else judge a verdict's entries again.

write.py copies a logged verdict, its seal and the sealed entries into one file. countersign.py gets other parties'
marks for it: a timestamp, or a Sigstore signature. verify.py is the recipient's side, and needs no workspace. It only
reads the inputs: the checks themselves are in `attest.verify.receipt`.
"""
