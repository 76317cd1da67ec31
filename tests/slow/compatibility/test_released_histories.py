"""Random histories, played by a release. Its wrong verdicts, too, must replay as it recorded them."""

import json

from histories.driver import WRONG_PASS
from project import CHECKOUT


def test_the_model_catches_the_release_and_its_verdicts_replay(release, present, tmp_path):
    found = json.loads(release.python(CHECKOUT / "tests/support/programs/play_histories.py", tmp_path, "30"))
    assert WRONG_PASS in found.values()
    for seed in found:
        place = tmp_path / seed
        project = present.at(place / "repo/api", HOME=str(place / "home"), ATTEST_DIR=str(place / "workspace"))
        project.attest("replay --all")
