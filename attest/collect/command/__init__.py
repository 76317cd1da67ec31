"""Runs a command and observes the result, in the working tree, a clean copy or a sandbox.

`collector.py` leads the steps. `workdir.py` prepares the place where the command runs, and has `sandbox.py` wrap it in
bubblewrap if that is asked for. `process.py` runs it to its end, and `family.py` finds all that it started.
`products.py` then reads the reports, JSON and artifacts that it left, and `tree_changes.py` tells what else it changed.
"""
