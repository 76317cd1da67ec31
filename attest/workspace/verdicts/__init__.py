"""Makes, explains and replays verdicts. These files gather the inputs, and `attest.verify` does the judging.

| File | Job |
|---|---|
| verify.py | `verify`: has the log seal the entries, judges exactly those, and logs the verdict |
| check.py | `check`: runs the contract's collectors, and then does `verify` |
| steps.py | plans which collectors `check` runs, and refuses what it can before any does |
| step_runner.py | runs that plan, skipping what is blocked or holds already |
| model_scores.py | has the contract's judges score the evidence |
| replay.py | computes a logged verdict again |
| details.py | gathers what a page about one verdict shows |
| next_steps.py | says what to do about an unmet requirement, with a command from suggested_commands.py |
"""
