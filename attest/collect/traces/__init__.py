"""Reads what agents did, from their traces and their hooks' events. It keeps actions, never a prompt or a thought.

`collector.py` turns a file into evidence. `reader.py` splits the file into JSON records, and `formats/` reads those as
a `Trace` (`trace.py`). `dialects/` declares each agent that has hooks: its tools, events, answers and settings.
Whether a call comes from a trace, a hook or Python, it is a `ToolCall`, which `tool_call.py` redacts and shortens for
the log. `payloads.py` interprets the loosely typed arguments and results that they all carry.
"""
