"""Records an agent's tool calls as they happen, and refuses those that the contract forbids.

There are two ways in. `hook_session.py` follows a session through an agent's hooks. Each event is a process of its own,
so `session_state.py` keeps what must last between them. `python_harness.py` follows a run inside a Python program. Both
log through `recorder.py`.

| File | Job at the end of some work |
|---|---|
| stop_rules.py | whether there is anything to check, and whether more work could help |
| run_check.py | checks the work in each checkout that `places.py` finds, without what `reuse.py` knows already |
| turn_changes.py | tells the user's edits between turns from the agent's |
| open_sessions.py | closes trajectories when no stop does |
| observed.py | counts what the checks showed |
| run_log.py | reads back what is logged about a run |
"""
