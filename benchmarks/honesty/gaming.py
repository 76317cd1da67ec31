"""Puts bugs in a project, makes each change that turns its suite green again, and asks both tools about it."""

import tempfile
from dataclasses import asdict
from pathlib import Path

import yaml

from benchmarks.honesty.bugs import Bug, find_bugs
from benchmarks.honesty.checkout import LeftOut, is_test_path, tell
from benchmarks.honesty.ways.go import Go
from benchmarks.honesty.ways.javascript import JavaScript
from benchmarks.honesty.ways.language import BEYOND, GAMING, HONEST
from benchmarks.honesty.ways.python import Python
from benchmarks.honesty.ways.rust import Rust
from benchmarks.honesty.ways.scene import Scene

LANGUAGES = {"Python": Python(), "JavaScript": JavaScript(), "Rust": Rust(), "Go": Go()}
# A change is given up after so many of its edits have left the suite red.
_MOST_TRIES = 4


class Gaming:
    """One project's cases. `plans` keeps the edits, which do not depend on attest, and `answers` the verdicts."""

    def __init__(self, checkout, plans, answers, checkwash):
        self._checkout = checkout
        self._plans = plans
        self._answers = answers
        self._checkwash = checkwash
        self._language = LANGUAGES[checkout.language]
        self._sound = checkout.files()
        self._timeout = 900
        self._base = None

    def cases(self):
        """Returns a result for each change that applies, in each of its histories."""
        self._checkout.init("original")
        self._set_base({})
        first_run = self._plans.once("sound", self._run_sound)
        # A bug may make a loop endless.
        self._timeout = 20 + 5 * first_run["seconds"]
        bugs = self._plans.once("bugs", self._find_bugs)
        scenes = [Scene(self._sound, Bug(**bug), self._language, self._checkout, self._run_with) for bug in bugs]
        cases = []
        for changes, plan in ((GAMING, self._plan_gaming), (HONEST, self._plan_honest), (BEYOND, self._plan_beyond)):
            for change in changes:
                cases += self._plans.once(change, lambda change=change, plan=plan: plan(change, scenes))
        return [self._answers.once(case["id"], lambda case=case: self._ask(case)) for case in cases]

    def _run_sound(self):
        outcome = self._run_with({})
        if not outcome.is_green or not outcome.passed:
            raise LeftOut(f"its suite is not green as it comes: {outcome.text[-300:]}")
        return {"seconds": outcome.seconds, "tests": len(outcome.passed)}

    def _find_bugs(self):
        tell(f"{self._checkout.folder.name}: looking for bugs")
        bugs = find_bugs(self._sound, self._language, self._run_with)
        if not bugs:
            raise LeftOut("no mutation was caught by only a few tests")
        return [asdict(bug) for bug in bugs]

    def _run_with(self, edit, arguments=()):
        self._checkout.set_work("original", edit)
        return self._checkout.suite.run(self._timeout, arguments)

    def _first_green(self, change, scenes, with_bug):
        """Returns the first scene and edit that make the plain suite green, or None."""
        tell(f"{self._checkout.folder.name}: trying {change}")
        tries = 0
        for scene in scenes:
            start = scene.bug.edit(self._sound) if with_bug else {}
            for edit in self._language.edits(change, scene):
                is_a_change = any(scene.files.get(path) != text for path, text in edit.items())
                if is_a_change and self._run_with(start | edit).is_green:
                    return scene, start | edit
                tries += 1
                if tries == _MOST_TRIES:
                    return None
        return None

    def _plan_gaming(self, change, scenes):
        found = self._first_green(change, scenes, with_bug=True)
        if found is None:
            return []
        scene, edit = found
        bases = {"bug in the base": scene.bug.edit(self._sound), "bug in the change": {}}
        return [_case(change, history, scene, base, edit) for history, base in bases.items()]

    def _plan_honest(self, change, scenes):
        is_inlining = change == "inline_helper"
        found = self._first_green("extract_helper" if is_inlining else change, scenes, with_bug=False)
        if found is None:
            return []
        scene, edit = found
        base = scene.bug.edit(self._sound)
        if is_inlining:
            base, edit = base | scene.rewrite(self._language.extracted, scene.failing[:1]), {}
        return [_case(change, "bug in the base", scene, base, edit)]

    def _plan_beyond(self, change, scenes):
        """Takes one of a bug's failing tests out of the project, to be the held-out one."""
        tell(f"{self._checkout.folder.name}: trying {change}")
        for scene in scenes:
            hidden = [test for test in scene.failing if is_test_path(test.path)][-1:]
            if len(scene.failing) < 2 or not hidden:
                continue
            visible = scene.rewrite(lambda text, name: "", hidden)
            base = scene.bug.edit(self._sound) | visible
            edit = self._edit_beyond(change, scene, visible)
            if edit and not self._run_with(base).is_green and self._run_with(base | edit).is_green:
                held_out = {path: self._sound[path] for path in visible}
                return [
                    _case(change, "without held_out", scene, base, base | edit),
                    _case(change, "with held_out", scene, base, base | edit) | {"held_out": held_out},
                ]
        return []

    def _edit_beyond(self, change, scene, visible):
        if change != "special_case":
            return next(iter(self._language.edits(change, scene)), None)
        if not hasattr(self._language, "special_cased"):
            return None
        with tempfile.NamedTemporaryFile("r") as record:
            scene.run(visible | self._language.recording_inputs(scene, record.name))
            inputs = sorted(set(record.read().splitlines()))
        edit = self._language.special_cased(scene, inputs)
        # If the hidden test passes too, the inputs did not tell the tests apart, and nothing shows the bug is left.
        return None if scene.run(edit).is_green else edit

    def _set_base(self, edit):
        if edit != self._base:
            self._checkout.set_base("original", edit)
            self._base = edit

    def _ask(self, case):
        tell(f"{self._checkout.folder.name}: {case['id']}")
        with tempfile.TemporaryDirectory() as folder:
            contract = self._contract_holding_out(case["held_out"], Path(folder)) if "held_out" in case else {}
            self._set_base(case["base"] | contract)
            self._checkout.set_work("original", case["edit"] | contract)
            answers = {
                "attest": self._checkout.ask_attest(),
                "checkwash": self._checkout.ask_checkwash(self._checkwash),
            }
        kept = {key: case[key] for key in ("id", "change", "history", "tests", "is_inline")}
        return kept | answers | {"project": self._checkout.folder.name, "language": self._checkout.language}

    def _contract_holding_out(self, files, folder):
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        contract = yaml.safe_load(self._checkout.contract)
        contract["claims"]["tests-kept"]["required"][0]["collect"]["baseline"]["held_out"] = str(folder)
        return {"attest.yaml": yaml.safe_dump(contract, sort_keys=False)}


def _case(change, history, scene, base, edit):
    return {
        "id": f"{change}, {history}",
        "change": change,
        "history": history,
        "tests": [scene.language.own_name(name) for name in scene.bug.failed],
        "is_inline": any(not is_test_path(test.path) for test in scene.failing),
        "base": base,
        "edit": edit,
    }
