"""The use cases: what attest does with a workspace. The Python API, the command line and the server all call these.

`context/` opens a workspace, and every use case takes what it returns. The other folders each do one job:

| Folder | Job |
|---|---|
| `setup/` | creates a workspace, and manages its keys and trust |
| `capture/` | signs and logs new entries |
| `agent_runs/` | records an agent's tool calls, from hooks or from Python |
| `citations/` | ties an answer's sentences to their sources |
| `verdicts/` | makes, explains and replays verdicts |
| `receipts/` | writes, countersigns and verifies receipts |
| `ledger/` | lists and explains logged entries |
| `evaluation/` | grades and compares many runs |
| `exports/` | writes entries for other people's tools |
| `transparency/` | publishes, audits and witnesses a log |
| `hosting/` | serves one log to a team |
"""
