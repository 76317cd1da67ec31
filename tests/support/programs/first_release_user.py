"""A program written against the first release's Python API. It prints what each call returned, as JSON."""

import json
from pathlib import Path

import attest

SENTENCE = "Cancellation is free within 24 hours."


@attest.tool
def look_up(order):
    return {"order": order}


def captured(item):
    return {"id": item.id, "polarity": item.polarity, "facts": item.facts}


results = {}
with attest.Workspace.init(".") as ws:
    with ws.batch():
        note = ws.record(type="note", candidate=True, facts={"seen": True})
    results["recorded"] = captured(note)
    results["revoked"] = ws.revoke(note.id, reason="typo", signer="agent")
    results["ran"] = captured(ws.run("sh tests.sh"))
    results["failed"] = captured(ws.run(["false"], candidate=True, subject="name:elsewhere"))
    results["collected"] = captured(ws.collect("file", path="app.py", candidate=True))

    with ws.start(task="cart", actor="ada") as run:
        look_up(7)
        run.usage(tokens=5)
    results["outcome"] = ws.outcome("done", run=run.id)
    results["checked"] = ws.check(run=run.id, receipt="../receipt.json").to_dict()
    results["verified"] = ws.verify(gate="result", dry_run=True).to_dict()

    Path("../answer.yaml").write_text("each: {required: [{type: document_span}]}")
    cited = ws.cite(SENTENCE, [SENTENCE], contract="../answer.yaml")
    results["cited"] = {"ok": bool(cited), "verdict": cited.verdict.to_dict(), "citations": len(cited.citations)}

    Path("../trust.yaml").write_text(ws.export_trust())
    try:
        ws.verify(gate="nothing")
    except attest.AttestError as error:
        results["error"] = {"code": error.code, "message": error.message, "hint": error.hint}

results["received"] = attest.verify_receipt("../receipt.json", "../trust.yaml", as_issued=True).to_dict()
print(json.dumps(results))
