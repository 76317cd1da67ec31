"""The command line. A command parses its flags, makes one call and prints the result. No decisions are made here.

main.py is the entry point. It hands the plain forms of the most frequent commands to fast_path.py, and all else to
click through registry.py, which finds each command in commands/. A command that the Python API offers too calls
`attest.Workspace`, so that the two cannot drift apart. options.py has the shared flags, views/ lays results out, and
output.py does the printing.
"""
