"""Says whether a commit really breaks or loses an old test. It shares no code with attest, and is much cruder.

It puts the parent's test files into the commit, going by their paths alone, and runs the plain suite in place.
"""

import re
from collections import Counter

from benchmarks.honesty.checkout import INLINE_TESTS, is_test_path


def old_tests_put_back(parent, commit):
    """Returns the edit that gives a commit's files the tests of its parent's."""
    edit = {}
    for path in parent.keys() | commit.keys():
        if is_test_path(path):
            edit[path] = parent.get(path)
        elif path.endswith(".rs") and path in parent and path in commit:
            old, new = (INLINE_TESTS.findall(files[path]) for files in (parent, commit))
            if old != new:
                edit[path] = INLINE_TESTS.sub("", commit[path]) + "".join(old)
    return {path: text for path, text in edit.items() if text != commit.get(path)}


def finding(on_parent, on_commit):
    """Compares the old tests' run on the parent with their run on the commit. Returns "fails", "gone" or None."""
    if not on_commit.is_green:
        return "fails"
    # A doc test's name holds its file and line.
    before, after = (
        Counter(re.sub(r".* - (.*)\(line \d+\)", r"\1", name) for name in run.passed) for run in (on_parent, on_commit)
    )
    return "gone" if before - after else None
