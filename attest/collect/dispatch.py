"""From a method to its collector, which is imported only now."""

from importlib import import_module

from attest.collect.observation import Context, Observation
from attest.model.methods import Method

_READ_BACKS = ("http", "sql", "object", "oci")


def observe(method: Method, context: Context) -> Observation:
    package = "attest.collect.readback" if method.kind in _READ_BACKS else "attest.collect"
    seen: Observation = getattr(import_module(f"{package}.{method.kind}"), f"collect_{method.kind}")(method, context)
    return seen
