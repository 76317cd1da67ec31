"""Verifies a receipt, with no workspace, keys or network."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from attest.errors import AttestError
from attest.files import read_file, shown
from attest.model.contract import Contract
from attest.model.receipt import MAX_BYTES, load_receipt
from attest.model.times import parse_duration
from attest.model.verdict import Verdict
from attest.subjects.resolve import Spec, resolve_subject
from attest.verify.receipt import Ask, judge_receipt
from attest.workspace.inputs import read_contract, read_trust
from attest.workspace.scopes import explicit_scope


def verify_receipt(
    receipt: Spec | bytes,
    trust: Spec,
    *,
    subject: Spec | None = None,
    contract: Spec | None = None,
    gate: str | None = None,
    scope: Mapping[str, str] | None = None,
    run: str | None = None,
    max_age: str | timedelta | None = None,
    origin: str | None = None,
    as_issued: bool = False,
) -> Verdict:
    """Checks a receipt (a path, or its bytes) under your own trust file, and judges it for your own question.

    The verdict is true only if it is SUCCESS_VERIFIED, which needs `subject` and `contract`, or `as_issued`.
    A receipt that does not hold gives INTEGRITY_BROKEN. Input that cannot be read raises AttestError.
    """
    cwd = Path.cwd()
    if isinstance(receipt, bytes):
        loaded = load_receipt(receipt, "the receipt")
    else:
        loaded = load_receipt(read_file(cwd / receipt, "receipt", MAX_BYTES), shown(cwd / receipt))
    ask = Ask(
        subject=None if subject is None else resolve_subject(subject, cwd),
        contract=None if contract is None else _contract_or_digest(contract, cwd),
        gate=gate,
        scope=explicit_scope(scope, run),
        as_issued=as_issued,
        origin=origin,
        max_age=None if max_age is None else parse_duration(max_age),
    )
    return judge_receipt(loaded, read_trust(trust, cwd), ask, now=datetime.now(UTC))


def _contract_or_digest(spec: Spec, cwd: Path) -> Contract | str:
    if isinstance(spec, str) and re.fullmatch("(sha256:)?[0-9a-fA-F]{64}", spec):
        return "sha256:" + spec.removeprefix("sha256:").lower()
    if isinstance(spec, str) and spec.startswith("sha256:"):
        raise AttestError("bad-usage", f"'{spec}' is not a whole digest", "`attest contract check` prints it")
    return read_contract(spec, cwd)
