"""Speaks to agents, through their hooks and over MCP. It words what the workspace decides.

`install.py` puts attest's hooks into an agent's settings, and `hook.py` answers each event that they then send.
`tools.py` has what an agent may ask for, and `mcp.py` serves that as tools. `feedback.py` words a verdict for both.
`closing.py` words it for the user, and `blockers.py` has the ways to give up.
What is particular to one agent is declared in `attest.collect.traces.dialects`.
"""
