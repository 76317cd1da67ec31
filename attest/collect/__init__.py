"""Observes facts: what a command did, what a report or trace says, and what another system answers.

A collector takes its parameters and a `CollectorContext`, and returns an `Observation` that is already redacted. It
never signs or stores. `registry.py` finds the collector for a set of parameters, and each folder holds one family of
collectors. All of them share `observation.py` (what goes in and comes out), `redact.py` (hiding secrets), `globs.py`
(which files a pattern names) and `json_facts.py` (another system's JSON).
"""
