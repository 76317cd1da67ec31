"""Creates a workspace, and manages its keys and its trust file.

init.py makes whatever is lacking of the keys, the log and the contract. templates.py drafts that contract, around the
test suites that detect/ finds and requirements.py writes down. baseline_advice.py drafts what an older contract lacks.
keys_and_trust.py serves `attest key` and `attest trust`, and is the only code that writes a workspace's own trust file.
"""
