"""What the names of folders say: which hold tests or their data, and which are no part of the product."""

import re
from collections.abc import Iterable

from msgspec import Struct

from attest.workspace.setup.detect.files import ProjectFiles, anchored, is_inside, join, relative

_TEST_FOLDER = re.compile(r"(?i)_*(?:(?:unit|integration|functional|e2e)[-_]?)?tests?_*|tests?[-_]?suites?|e2e")
# These may be the product's own, as in a library for testing, so they count only if a test file lies in them.
_MAYBE_TEST_FOLDER = re.compile(r"(?i)specs?|testing|t|tests?[-_]\w+|\w+[-_]tests")
_DATA_FOLDER = re.compile(
    r"(?i)__(?:snapshots|mocks|fixtures|image_snapshots)__|test[-_]?(?:data|fixtures|files|cases|resources)"
)
# These count only if the tests name them and the source does not.
_MAYBE_DATA_FOLDER = re.compile(r"(?i)fixtures?|goldens?|snapshots?|expected|cassettes|baselines?")
_BORROWED = frozenset(["vendor", "vendored", "_vendor", "third_party", "third-party", "thirdparty"])
_SHOWCASE = re.compile(
    r"(?i)_?(?:examples?|samples?|demos?|docs?|templates?|playgrounds?|bench(?:es|marks?)?|fuzz|website)"
)


class Roles(Struct, frozen=True):
    """What the imports say of a project's code.

    Attributes:
        source: The files that are no part of the tests.
        helpers: The files that are not named as tests, and that serve only the tests.
        product: The files that are named or placed as tests, and that the source imports.
    """

    source: list[str]
    helpers: list[str]
    product: list[str]


def is_data(folder: str) -> bool:
    """True if what lies here is a test's input or someone else's code, even if it looks like a project."""
    return any(
        name in _BORROWED or _DATA_FOLDER.fullmatch(name) or _MAYBE_DATA_FOLDER.fullmatch(name) or "{{" in name
        for name in folder.split("/")
    )


def showcase_of(folder: str) -> str | None:
    """Returns the folder of examples, documents or benchmarks in which this one lies, if any."""
    names = folder.split("/")
    for depth, name in enumerate(names, start=1):
        if _SHOWCASE.fullmatch(name):
            return "/".join(names[:depth])
    return None


def folder_of_tests(path: str, base: str, *, is_test: bool = False) -> str | None:
    """Returns the outermost folder below `base` that holds `path`, and is named as one for tests or their data."""
    names = relative(path, base).split("/")[:-1]
    for depth, name in enumerate(names, start=1):
        if _TEST_FOLDER.fullmatch(name) or _DATA_FOLDER.fullmatch(name):
            return join(base, *names[:depth])
        if is_test and depth == 1 and _MAYBE_TEST_FOLDER.fullmatch(name):
            return join(base, name)
    return None


def folders_of_tests(paths: Iterable[str], tests: Iterable[str], base: str) -> list[str]:
    """Returns the outermost folders for tests among `paths`, of which `tests` are known to be test files."""
    folders = {folder_of_tests(path, base) for path in paths}
    folders |= {folder_of_tests(path, base, is_test=True) for path in tests}
    return outermost(folder for folder in folders if folder)


def outermost(folders: Iterable[str]) -> list[str]:
    """Returns those of the folders that lie in no other, sorted."""
    kept: list[str] = []
    for folder in sorted(set(folders), key=lambda folder: folder.split("/")):
        if not kept or not is_inside(folder, kept[-1]):
            kept.append(folder)
    return kept


def data_folders(files: ProjectFiles, base: str, tests: list[str], source: list[str]) -> list[str]:
    """Returns the folders such as fixtures/ and golden/ below `base` that the tests name, and the source does not."""
    source_files = set(source)
    candidates = set()
    for path in files.paths:
        if not is_inside(path, base) or folder_of_tests(path, base):
            continue
        names = relative(path, base).split("/")[:-1]
        for depth, name in enumerate(names, start=1):
            if _MAYBE_DATA_FOLDER.fullmatch(name):
                candidates.add(join(base, *names[:depth]))
    return [
        folder
        for folder in outermost(candidates)
        if not any(is_inside(path, folder) for path in source_files)
        and _is_named_in(files, folder, tests)
        and not _is_named_in(files, folder, source)
    ]


def _is_named_in(files: ProjectFiles, folder: str, paths: list[str]) -> bool:
    mention = re.compile(rf"""["'`/]{folder.rpartition("/")[2]}["'`/]""")
    return any(mention.search(files.text(path)) for path in paths)


def folder_patterns(folders: Iterable[str]) -> list[str]:
    """Returns a pattern for each folder. Those with names such as __tests__, which come by the dozen, share one."""
    patterns = []
    for folder in folders:
        name = folder.rpartition("/")[2]
        is_unmistakable = name == "testdata" or (name.startswith("__") and name.endswith("__"))
        patterns.append(f"{name}/" if is_unmistakable else f"{anchored(folder)}/")
    return list(dict.fromkeys(patterns))


def name_pattern(base: str, name: str) -> str:
    """Returns the pattern for files with a name such as `*_spec.py`, anywhere below `base`."""
    return name if base == "." else f"{anchored(base)}/**/{name}"
