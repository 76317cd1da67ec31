"""Runs the command line for `python -m attest`."""

from attest.cli.entry import main

main()
