"""Observes the working tree and single files in it.

`diff.py` compares the tree with a commit, and `run_changes.py` with the tree as a run found it. `file.py` hashes one
file, and `screenshot.py` attaches one picture. None of them refutes by itself: conditions and rules judge their facts.
"""
