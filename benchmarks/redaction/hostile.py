"""Times redaction on text that repeats the start of a secret. Four times the text should take four times as long."""

import json
import time
from pathlib import Path

import everyday_secrets

RULES = Path(__file__).parents[2] / "attest/collect/redact/gitleaks/rules.json"
SIZE = 20_000
KEY_MARKER = "-----BEGIN PRIVATE " + "KEY-----"


def texts(size):
    """Yields a name and a text of about this size: each start repeated, and each followed by one long run."""
    keywords = {keyword for rule in json.loads(RULES.read_text())["rules"] for keyword in rule["keywords"]}
    for keyword in sorted(keywords):
        for unit in (f"{keyword}0123456789", f"{keyword.upper()}0123456789/"):
            yield unit, unit * (size // len(unit))
    starts = {form.partition("§")[0] for form in everyday_secrets.FORMS if isinstance(form, str)}
    for start in sorted({*starts, KEY_MARKER, "://a:", "eyJ", "key=", "pass", "token:/", "Cookie:a=", "\\", "pw "}):
        yield start, start * (size // len(start))
        for filler in " a\n;\\-":
            yield f"{start} and {filler}", start + filler * size


def measure(redactor):
    def seconds(text):
        started = time.process_time()
        redactor.text(text)
        return time.process_time() - started

    rows = []
    for (name, small), (_, large) in zip(texts(SIZE), texts(4 * SIZE), strict=True):
        rows.append((seconds(large) / len(large) * 1e6, seconds(small) / len(small) * 1e6, name))
    print(f"the slowest of {len(rows)} hostile texts, in seconds for each MB, at {SIZE} and {4 * SIZE} characters:")
    for large, small, name in sorted(rows, reverse=True)[:8]:
        print(f"    {small:.1f}, {large:.1f}: {name!r}")
