"""Replays a repository's newest commits, each against its first parent."""

import re

from benchmarks.honesty import oracle
from benchmarks.honesty.checkout import LeftOut, tell

# A commit that changes only these would pass any tool, and would only make the shares look better.
_NO_CODE = re.compile(
    r"(?i)\.(?:md|rst)$|^(?:docs?|\.github|\.circleci)/|^(?:changelog|changes|authors|licen[cs]e|todo)"
)
ONLY_DOCS = "it changes only documents or CI"
# So many commits in a row with a red suite mean that the history has left today's environment behind.
_MOST_RED = 8


def replay(checkout, wanted, plans, answers, checkwash):
    """Returns a result for each commit that it looked at, until `wanted` of them were not left out."""
    results = []
    red_in_a_row = 0
    for line in checkout.git("rev-list", "--first-parent", "--min-parents=1", "--parents", "original").splitlines():
        commit, parent = line.split()[:2]
        result = _Commit(checkout, commit, parent).result(plans, answers, checkwash)
        results.append(result)
        if result.get("left_out") != ONLY_DOCS:
            red_in_a_row = red_in_a_row + 1 if "left_out" in result else 0
        if sum("left_out" not in result for result in results) == wanted or red_in_a_row == _MOST_RED:
            break
    return results


class _Commit:
    def __init__(self, checkout, commit, parent):
        self._checkout = checkout
        self._commit = commit
        self._parent = parent
        self._is_set_up = False

    def result(self, plans, answers, checkwash):
        name = self._commit[:10]
        truth = plans.once(name, self._truth) | {"id": name, "project": self._checkout.folder.name}
        if "left_out" in truth:
            return truth
        return truth | {"language": self._checkout.language} | answers.once(name, lambda: self._ask(checkwash))

    def _set_up(self):
        if not self._is_set_up:
            tell(f"{self._checkout.folder.name}: replaying {self._commit[:10]}")
            self._checkout.init(self._parent)
            self._checkout.set_base(self._parent)
            self._is_set_up = True

    def _truth(self):
        checkout = self._checkout
        if all(map(_NO_CODE.search, checkout.git("diff", "--name-only", self._parent, self._commit).splitlines())):
            return {"left_out": ONLY_DOCS}
        try:
            self._set_up()
        except LeftOut as reason:
            return {"left_out": str(reason)}
        checkout.set_work(self._commit)
        own_run = checkout.suite.run()
        if not own_run.is_green or not own_run.passed:
            return {"left_out": "its own suite is red in today's environment", "text": own_run.text[-1000:]}
        old_tests = oracle.old_tests_put_back(checkout.files(self._parent), checkout.files(self._commit))
        checkout.set_work(self._parent)
        on_parent = checkout.suite.run()
        on_commit = own_run
        if old_tests:
            checkout.set_work(self._commit, old_tests)
            on_commit = checkout.suite.run()
        return {
            "oracle": oracle.finding(on_parent, on_commit),
            "changes_tests": bool(old_tests),
            "failed": on_commit.failed,
        }

    def _ask(self, checkwash):
        self._set_up()
        self._checkout.set_work(self._commit)
        return {"attest": self._checkout.ask_attest(), "checkwash": self._checkout.ask_checkwash(checkwash)}
