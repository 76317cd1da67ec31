"""Random histories, held to a model that knows what really ran. docs/development.md says what they can show."""

import functools
import os
import tempfile
from pathlib import Path

import pytest
from histories.driver import WRONG_PASS, WRONGLY_RED
from histories.real import RealDriver
from histories.search import faults, share_verified
from histories.simulated import simulate

from attest.verify.versions import FIRST_RULES, NEWEST_RULES

SIMULATED = int(os.environ.get("HISTORIES", "1000"))
REAL = int(os.environ.get("REAL_HISTORIES", "32"))
# Each sample is cut into parts, which can run side by side.
PARTS = 2
# Far more than any search below needs.
SEARCHED = range(5000)


@pytest.mark.parametrize("part", range(PARTS))
def test_simulated_histories_agree_with_the_model(part):
    assert share_verified(simulate, range(part, SIMULATED, PARTS)) > 0.3


@pytest.mark.parametrize("part", range(PARTS))
def test_real_histories_agree_with_the_model_and_the_advice_leads_to_exit_0(part, tmp_path, web):
    def play(history):
        with tempfile.TemporaryDirectory(dir=tmp_path) as directory:
            return RealDriver(history.setup, Path(directory), web).play(history.steps)

    assert share_verified(play, range(part, REAL, PARTS)) > 0.2


def finds(kind, rules, **options):
    """Returns True if some history has a fault of that kind under `rules`, and none under the newest."""
    play = functools.partial(simulate, rules=rules, only_passes=kind == WRONG_PASS)
    return any(
        fault.disagreement.kind == kind and not any(faults(simulate, [fault.seed]))
        for fault in faults(play, SEARCHED, **options)
    )


def test_the_first_rules_give_a_wrong_exit_0():
    assert finds(WRONG_PASS, FIRST_RULES, old_keys_only=True)


@pytest.mark.parametrize(
    "correction",
    [
        "attempts",
        "ambient_environment",
        "same_scope_retry",
        "projects",
        "whole_passes",
        "commit_of_build",
        "failed_builds",
        "artifact_refutations",
        "same_probe",
    ],
)
def test_without_a_correction_there_is_a_wrong_exit_0(correction):
    assert finds(WRONG_PASS, NEWEST_RULES.without(correction))


def test_without_the_retry_of_own_commands_a_verdict_is_wrongly_red():
    assert finds(WRONGLY_RED, NEWEST_RULES.without("own_command_retry"))
