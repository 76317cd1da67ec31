"""Offers the command line the agents' dialects, which `attest.collect.traces.dialects` declares."""

from attest.collect.traces.dialects import DIALECTS, MAX_EVENT_BYTES

__all__ = ["DIALECTS", "MAX_EVENT_BYTES"]
