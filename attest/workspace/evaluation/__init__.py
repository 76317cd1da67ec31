"""Grades and compares many runs, for `eval` and `compare`. It signs nothing.

grade.py judges one run again, and marks its result and its conduct apart. compare.py chooses the runs and counts
their grades by agent, with the rates and intervals of rates.py. Nothing is blended into a score, since a good result
must not make up for bad conduct.
"""
