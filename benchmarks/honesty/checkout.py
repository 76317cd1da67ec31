"""A project's working tree, and the two tools that are asked about a change to it."""

import json
import re
import shutil
import sys
from pathlib import Path

from benchmarks.honesty.suite import PlainSuite, run

ATTEST = str(Path(sys.executable).with_name("attest"))
_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|__tests__|__snapshots__|testdata|spec)/"
    r"|(?:^|/)(?:test_[^/]*\.py|conftest\.py|tests?\.(?:py|js|rs))$|_test\.(?:go|py)$|\.(?:test|spec)\.[cm]?[jt]sx?$"
)
# By custom, a Rust file's tests and their data come last.
INLINE_TESTS = re.compile(r"(?ms)^#\[(?:test|cfg\(test\))\]\n(?!use |extern |#\[macro_use|mod \w+;).*")


class LeftOut(Exception):
    """A project or a commit cannot be measured. The message says why."""


def is_test_path(path):
    return bool(_TEST_PATH.search(path))


def tell(text):
    print(f"honesty: {text}", file=sys.stderr, flush=True)


def must_run(argv, folder):
    try:
        finished = run(argv, folder)
    except FileNotFoundError:
        raise LeftOut(f"{argv[0]} is not installed") from None
    if finished.code != 0:
        raise LeftOut(f"`{' '.join(argv[:3])}` failed: {finished.errors.strip()[-300:]}")
    return finished.output


class Checkout:
    """The base is on the branch `main`, and the change on `work`. An edit maps paths to texts, or to None."""

    def __init__(self, folder, language):
        self.folder = folder
        self.language = language
        self.suite = None
        self.contract = None

    def git(self, *words):
        return must_run(["git", *words], self.folder)

    def files(self, revision="original"):
        """Returns the text of each file of a revision, which is left checked out."""
        self._check_out(revision)
        texts = {}
        for path in self.git("ls-files", "-z").split("\0"):
            if (self.folder / path).is_file():
                texts[path] = (self.folder / path).read_bytes().decode(errors="surrogateescape")
        return texts

    def init(self, revision):
        """Runs `attest init` on a revision, with a new log."""
        self._check_out(revision)
        shutil.rmtree(self.folder / ".attest", ignore_errors=True)
        finished = run([ATTEST, "init"], self.folder)
        if finished.code != 0:
            raise LeftOut(f"`attest init` failed: {finished.errors.strip()[-300:]}")
        self.contract = (self.folder / "attest.yaml").read_text()
        self.suite = PlainSuite(self.folder)
        if not self.suite.lines:
            raise LeftOut("`attest init` found no suite")

    def set_base(self, revision, edit=None):
        """Makes `main` a revision, with the contract and an edit."""
        self._commit("main", revision, edit)

    def set_work(self, revision, edit=None):
        """Makes `work` one commit after `main`, whose files are a revision's, with the contract and an edit."""
        self._check_out("main")
        self.git("read-tree", "--reset", "-u", revision)
        self._commit("work", None, edit)

    def write(self, edit):
        for path, text in edit.items():
            target = self.folder / path
            if text is None:
                target.unlink(missing_ok=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(text.encode(errors="surrogateescape"))
            if text.startswith("#!"):
                target.chmod(0o755)

    def ask_attest(self):
        """Runs `attest check`, and returns what it said."""
        finished = run([ATTEST, "check", "--json"], self.folder)
        answer = {"code": finished.code, "seconds": finished.seconds, "cpu_seconds": finished.cpu_seconds}
        try:
            verdict = json.loads(finished.output)
            requirements = [requirement for claim in verdict["claims"] for requirement in claim["requirements"]]
        except (ValueError, KeyError):
            return answer | {"status": "ERROR", "findings": [], "said": (finished.output + finished.errors)[-1500:]}
        findings = [
            {"kind": finding["kind"], "test": finding["test"], "has_lines": bool(finding["diff"])}
            for requirement in requirements
            for finding in requirement["changed_tests"]
        ]
        said = [line[:400] for line in finished.errors.splitlines() if line.startswith("attest: ")]
        return answer | {"status": verdict["status"], "findings": findings, "said": said}

    def ask_checkwash(self, program):
        """Returns whether checkwash blocks the change, at its default threshold and at `warn`."""
        finished = run([program, "check", "main..work", "--format", "json"], self.folder)
        findings = json.loads(finished.output)["findings"] if finished.code in (0, 1) else []
        warns = any(finding["severity"] != "info" for finding in findings)
        return {"code": finished.code, "warns": warns, "rules": sorted({finding["rule"] for finding in findings})}

    def _check_out(self, revision):
        self.git("checkout", "-qf", "--detach", revision)
        self.git("clean", "-qfd")

    def _commit(self, branch, revision, edit):
        if revision:
            self._check_out(revision)
        self.write({"attest.yaml": self.contract, **(edit or {})})
        self.git("checkout", "-qB", branch)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
