"""Finds a project's test suites, the commands that give each test's result, and the files that belong to the tests.

survey.py asks each ecosystem in turn, and is the place to start. An ecosystem's module has a `find(files)` that yields
a `Suite` for what it can run, and a `Gap` for tests that it sees and cannot. Nothing here runs a project's tests.
"""
