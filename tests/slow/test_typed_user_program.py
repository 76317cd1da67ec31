"""A user's program gets exact types from the public API."""

import subprocess
import sys
from pathlib import Path

import attest

USER_PROGRAM = """
from datetime import datetime
from pathlib import Path
from typing import assert_type

import attest

with attest.Workspace.open(missing_ok=True) as ws:
    assert_type(ws.run("true", out=Path("items.json")), attest.Captured)
    assert_type(ws.collect_contract(out="items.json"), list[attest.Captured])
    assert_type(ws.import_items("items.json"), list[str])
    assert_type(ws.list(kind="evidence", all=True).entries, list[attest.EntryLine])
    assert_type(ws.history().verdicts[0].time, datetime)
    assert_type(ws.show("4f2a").integrity.problems, list[attest.Problem])
    assert_type(ws.show("4f2a", snapshot="stdout").content, bytes)
    assert_type(ws.replay("4f2a"), attest.VerdictReplay)
    assert_type(ws.replay(all=True, known_now=True), attest.ReplaySummary)
    assert_type(ws.audit(), attest.Audit)
    assert_type(ws.eval(k=3).agents[0].sound.value, float | None)
    assert_type(ws.compare("a", "b").regressions, list[str])
    assert_type(ws.report("page.html").status, attest.Status)
    assert_type(ws.claims("answer.md").claims[0], attest.Listed)
    assert_type(ws.bind("4f2a", claim="s1"), str)
    assert_type(ws.revise("a.md", "b.md").affected, list[attest.AffectedSpan])
    assert_type(ws.cite("", []).citations[0].spans, list[attest.Span])
    assert_type(ws.verify().claims[0].evidence, list[attest.Finding])
    ws.replay()  # type: ignore[call-overload]
    ws.audit().ok = True  # type: ignore[misc]
assert_type(attest.audit_copy("copy", "trust.yaml"), attest.Audit)
assert_type(attest.report_receipt("page.html", receipt="r.json", trust="trust.yaml"), attest.ReportPage)
"""


def test_a_program_that_uses_every_call_passes_mypy_strict(tmp_path):
    checkout = Path(attest.__file__).parents[1]
    program = tmp_path / "program.py"
    program.write_text(USER_PROGRAM)
    # From the checkout, where mypy finds attest's source and its own cache.
    command = [sys.executable, "-m", "mypy", "--strict", program]
    checked = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
