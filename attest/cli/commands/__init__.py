"""One file for each group of commands in `attest --help`."""
