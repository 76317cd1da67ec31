"""Runs the command line for `python -m attest`."""

from attest.cli.main import main

main()
