"""Reads reports of coverage, and works out how many of the changed lines the tests ran.

`readers` fills a `measured.Coverage` with the lines of each file, under the name that its report gives it. `locating`
finds those files in the tree, `changes` says which lines differ from the base, and `source` which files and lines are
code. `facts` puts these together.
"""
