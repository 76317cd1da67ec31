"""Files as people really save them give what the clean file gives."""

import json

import pytest
from project import CHECKOUT, junit

EXAMPLE = CHECKOUT / "keys-example"
ASK = f"--subject {EXAMPLE}/passing.csv"
RECEIPT, TRUST, CONTRACT = (EXAMPLE / name for name in ("passing.receipt.json", "trust.yaml", "attest.yaml"))
CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "café", "arguments": "{}"}}]}
FILES = {
    "receipt": (f"receipt verify FILE --trust {TRUST} --contract {CONTRACT} {ASK}", RECEIPT.read_text()),
    "trust": (f"receipt verify {RECEIPT} --trust FILE --contract {CONTRACT} {ASK}", TRUST.read_text()),
    "contract": (f"receipt verify {RECEIPT} --trust {TRUST} --contract FILE {ASK}", CONTRACT.read_text()),
    "junit": ("collect report FILE", junit("pass", "fail").replace("t1", "café").replace("><", ">\n<")),
    "tap": ("collect report FILE", "1..2\nok 1\nnot ok 2 - café\n"),
    "ctrf": ("collect report FILE", json.dumps({"results": {"tests": [{"name": "café", "status": "failed"}]}})),
    "trace": ("collect trace FILE", json.dumps([CALL, {"role": "tool", "tool_call_id": "1", "content": "ok"}])),
}
KEPT = ("status", "claims", "total", "failing_tests", "tools", "partial")


def savings(text):
    yield from (text.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"))
    yield from (text.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8", "utf-16"))
    yield text.rstrip().encode()
    if text[0] in "[{":
        for indent in (None, "\t"):
            yield json.dumps(json.loads(text), indent=indent, sort_keys=True, ensure_ascii=False).encode()


@pytest.mark.parametrize("kind", FILES)
def test_whatever_the_encoding_line_ending_indent_and_path(project, kind):
    line, text = FILES[kind]

    def result(name, content):
        project.write(f"../{name}", content)
        printed = project.json(line.replace("FILE", f"'../{name}'"))
        return {key: value for key, value in printed.get("facts", printed).items() if key in KEPT}

    clean = result("clean", text)
    assert len(clean) >= 2
    for saved in savings(text):
        assert result("My Files/数据 café (1).txt", saved) == clean
