"""Runs a command, in the working tree, a clean copy or a sandbox."""
