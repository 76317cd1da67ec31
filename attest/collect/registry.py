"""From a method to its collector, which is imported only now."""

from importlib import import_module

from attest.collect.observation import CollectorContext, Observation
from attest.model.collectors.parameters import Method

_MODULES = {
    "run": "command.collector",
    "report": "reports.collector",
    "trace": "traces.collector",
    "span": "quotes.collector",
    "object": "readback.s3",
    "http": "readback.http",
    "sql": "readback.sql",
    "oci": "readback.oci",
    "diff": "tree.diff",
    "file": "tree.file",
    "screenshot": "tree.screenshot",
    "attestation": "supply_chain.attestation",
    "sbom": "supply_chain.sbom",
    "vex": "supply_chain.vex",
}


def observe(method: Method, context: CollectorContext) -> Observation:
    seen: Observation = getattr(import_module(f"attest.collect.{_MODULES[method.kind]}"), f"collect_{method.kind}")(
        method, context
    )
    return seen
