"""Records an agent's tool calls as they happen, and refuses those that the contract forbids.

There are two ways in. `hook_session.py` follows a session through an agent's hooks. Each event is a process of its own,
so `session_state.py` keeps what must last between them. `python_harness.py` follows a run inside a Python program. Both
log through `recorder.py`.
"""
