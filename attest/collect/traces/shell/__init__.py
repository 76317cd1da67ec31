"""Tells which commands a shell's text would run, without running it.

syntax.py finds the simple commands in the text, with tree-sitter, and words.py gives each word its value. launchers.py
adds the commands that others start, as `sudo` and `sh -c` do, and git.py knows git's own ways. Start at launchers.py.

A part of a word that only the running shell knows becomes `UNKNOWN`, and text that cannot be read becomes a command
with that one word. So nothing is ever dropped for being hard to read.
"""
