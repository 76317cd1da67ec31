"""Runs the code that observes for a collector, which is imported only at that moment."""

from importlib import import_module

from msgspec import structs

from attest.collect.observation import CollectorContext, Observation
from attest.collect.sight import refuse_tree_out_of_sight
from attest.model.collectors.method import Method


def observe(method: Method, context: CollectorContext) -> Observation:
    """Calls `collect_KIND` in the module that the collector declares, and returns what it saw."""
    module = import_module(method.declaration.module)
    collect = getattr(module, f"collect_{method.kind}")
    if method.declaration.observed:
        refuse_tree_out_of_sight(method, context)
        observation: Observation = collect(method, context)
        return observation
    # This kind only reads. It may take its own file out of the tree, so the tree is looked at afterwards.
    observation = collect(method, context)
    refuse_tree_out_of_sight(method, context)
    # An observation is first-hand by default, and code that forgot to say otherwise would make it count for too much.
    return _as_second_hand(observation)


def _as_second_hand(observation: Observation) -> Observation:
    siblings = [_as_second_hand(sibling) for sibling in observation.siblings]
    return structs.replace(observation, observed=False, siblings=siblings)
