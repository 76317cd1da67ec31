"""The commands, with one file for each group of them in `attest --help`.

registry.py looks for the command NAME as `NAME_command`. Its docstring is its `--help`, and must end with an example.
What it returns is the exit status, and None means 0.
"""
