"""Plays a script in a real agent program, with a scripted model in place of its maker's.

A script is a list of neutral steps (`steps.py`). `agent_programs.py` says how to start each program and how it names
its tools, `wires.py` speaks the three model protocols, and `model.py` serves the steps over them. `driver.py` runs the
model and the program in a network namespace that has only loopback, with an empty environment and a fresh home.
"""
