"""The calls of `AgentTools`, made from inside the sandbox."""

import json
from typing import Any

from attest.agents.supervisor import client
from attest.errors import AttestError
from attest.model.vocabulary import OutcomeState


class RemoteTools:
    """Passes each call to the supervisor. Its errors are raised here, and `unreachable` if it has ended."""

    def get_terms(self) -> dict[str, Any]:
        """Returns the supervisor's `workspace`, and the `run`, `contract`, `gate` and `base` that it judges by."""
        return _call("get_terms")

    def get_contract(self) -> dict[str, Any]:
        """See `AgentTools.get_contract`."""
        return _call("get_contract")

    def get_status(self) -> dict[str, Any]:
        """See `AgentTools.get_status`."""
        return _call("get_status")

    def run_checks(self) -> dict[str, Any]:
        """See `AgentTools.run_checks`."""
        return _call("run_checks")

    def record_self_report(
        self, type: str, facts: dict[str, Any], claim: str | None = None, refutes: bool = False
    ) -> dict[str, Any]:
        """See `AgentTools.record_self_report`."""
        return _call("record_self_report", type=type, facts=facts, claim=claim, refutes=refutes)

    def report_outcome(self, state: OutcomeState, reason: str | None = None) -> dict[str, Any]:
        """See `AgentTools.report_outcome`."""
        return _call("report_outcome", state=state, reason=reason)


def _call(name: str, **arguments: Any) -> dict[str, Any]:
    hint = "tell the user. If you cannot finish, say so in your last message"
    try:
        connection = client.connect()
        if connection is None:
            raise AttestError("unreachable", "the supervisor has ended", f"unset {client.ADDRESS_VARIABLE}")
        reply: dict[str, Any] = json.loads(client.ask(connection, name, json.dumps(arguments).encode()))
    except (OSError, ValueError) as error:
        raise AttestError("unreachable", f"the supervisor did not answer: {error}", hint) from None
    if "error" in reply:
        raise AttestError(**reply["error"])
    return reply
