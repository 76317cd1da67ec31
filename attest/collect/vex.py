"""An OpenVEX document on disk."""

from datetime import datetime
from typing import Any

from attest.collect.documents import collect_document
from attest.collect.observation import Context, Observation
from attest.model.foreign import vex
from attest.model.foreign.loose import plain_json, time_at
from attest.model.methods import VexMethod


def collect_vex(method: VexMethod, context: Context) -> Observation:
    def read(data: bytes) -> tuple[dict[str, Any], list[str], datetime | None]:
        document = plain_json(data)
        facts = vex.facts_of(document, method.product)
        time = time_at(document, "last_updated") or time_at(document, "timestamp")
        return facts, vex.problems(facts, method.fail_on), time

    return collect_document(method, context, "VEX document", "OpenVEX", read)
