"""`make bench-redaction`: the secrets that redaction misses, what it hides by mistake, and its speed."""

import argparse
import json
import time
from pathlib import Path

import everyday_secrets

from attest.collect.redact import Redactor
from benchmarks.redaction import held_out, hostile

parser = argparse.ArgumentParser(prog="bench-redaction")
parser.add_argument("--logs", type=Path, help="the folder that build_logs.sh filled")
parser.add_argument("--traces", type=Path, nargs="*", default=[], help="agents' traces that hold no secret")
parser.add_argument("--show", action="store_true", help="print each miss and each changed line")
parser.add_argument("--hostile", action="store_true", help="time hostile input too")
asked = parser.parse_args()
redactor = Redactor()


def show(text):
    if asked.show:
        print(f"    {text!r:.240}")


def count_misses(title, forms):
    for kind, password in everyday_secrets.PASSWORDS.items():
        missed = [form for form in forms if everyday_secrets.is_missed(redactor, form, password)]
        print(f"{title}, password {kind}: missed {len(missed)} of {len(forms)}")
        for form in missed:
            show(form)


def count_changed_lines(log):
    text = log.read_text(errors="replace")
    started = time.process_time()
    redacted = redactor.text(text)
    speed = len(text) / (time.process_time() - started) / 1e6
    changed = [line for line in redacted.splitlines() if "[REDACTED]" in line]
    print(f"{log.parent.name}/{log.name}: changed {len(changed)} of {len(text.splitlines())} lines, {speed:.1f} MB/s")
    for line in dict.fromkeys(changed):
        show(line[max(0, line.index("[REDACTED]") - 120) :])


def arguments_in(value):
    """Yields the arguments of each tool call in a trace, under the keys that the usual formats have for them."""
    if isinstance(value, list):
        for member in value:
            yield from arguments_in(member)
    elif isinstance(value, dict):
        for key, member in value.items():
            if key in ("arguments", "input", "action") and member:
                yield json.loads(member) if isinstance(member, str) and member.startswith('{"') else member
            else:
                yield from arguments_in(member)


def count_changed_calls(trace):
    text = trace.read_text()
    records = [json.loads(line) for line in text.splitlines()] if trace.suffix == ".jsonl" else json.loads(text)
    calls = list(arguments_in(records))
    changed = [redactor.value(call) for call in calls if redactor.value(call) != call]
    print(f"{trace.name}: changed {len(changed)} of {len(calls)} calls")
    for call in changed:
        show(call)


count_misses("tuning forms", everyday_secrets.FORMS)
count_misses("held-out forms", held_out.FORMS)
for path in sorted(asked.logs.glob("[th]*/*.log")) if asked.logs else ():
    count_changed_lines(path)
for path in asked.traces:
    count_changed_calls(path)
if asked.hostile:
    hostile.measure(redactor)
