"""The fuzzer's checks, on its seeds with a few seeded changes each."""

import random

import pytest
from fuzzing import TARGETS, changed


@pytest.mark.parametrize("name", TARGETS)
def test_changed_seeds(name):
    (attempt, seeds), chance = TARGETS[name], random.Random(1)
    assert sum(map(attempt, seeds)) > len(seeds) / 2
    assert sum(attempt(changed(chance.choice(seeds), chance)) for _ in range(600)) < 600
