"""Works out which of a JavaScript package's files belong to its tests."""

import re
from collections.abc import Iterator
from posixpath import basename

from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import (
    ProjectFiles,
    anchored,
    folder_of,
    is_inside_any,
    join,
    outside,
    relative,
)

PACKAGE_MARK = "package:"
_SUFFIXES = (".js", ".ts", ".jsx", ".tsx", ".mjs", ".cjs", ".mts", ".cts")
_TEST_NAME = re.compile(r"(?:^|(?P<mark>[._-]))(?P<word>tests?|spec|test-d|e2e-spec)\.[cm]?[jt]sx?$")
_SETTINGS_NAME = re.compile(r"(?:jest|vitest|vite|ava)[\w.-]*\.(?:config|workspace)\.\w+|\.mocharc.*|mocha\.opts")
_SETUP_KEY = re.compile(
    r"""\b(?:setupFiles\w*|globalSetup|globalTeardown|snapshotSerializers|testEnvironment|require|file)["']?\s*:"""
    r"""\s*(\[[^\]]*\]|["'][^"'\n]*["']|(?:\n\s*- .*)+|[\w./].*)"""
)
_MATCH_KEY = re.compile(
    r"""\b(?:testMatch|include|spec)["']?\s*:\s*(\[(?:"[^"]*"|'[^']*'|[^\]])*\]|["'][^"'\n]*["'])"""
)
_LOADING_FLAGS = ("--require", "-r", "--file", "--import", "--setupFiles", "--setupFilesAfterEnv", "--globalSetup")
_HELPER_NAME = re.compile(r"(?i)(?:^|/)(?:test(?:ing)?[-_.]?(?:utils?|helpers?|support|setup)|setup[-_.]?tests?)[./]")
_HELPER_TEXT = re.compile(
    r"""["'](?:vitest|chai|sinon|node:test|@jest/globals|@testing-library/[\w-]+)["']|\bjest\.fn\("""
)
_IMPORT = re.compile(r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*["']([^"'\n]+)["']""")
_TELLING_WORD = re.compile(r"(?i)test|spec|check|e2e")


def is_test_file(path: str) -> bool:
    """True for a name such as cart.test.js or test.js. A plain spec.js or api-spec.js may well be source."""
    name = _TEST_NAME.search(basename(path))
    return name is not None and (name["word"] != "spec" or name["mark"] == ".")


def javascript_patterns(files: ProjectFiles, base: str, arguments: list[str]) -> list[str]:
    """Returns the patterns for the tests of the package in `base`, whose runner is given these `arguments`."""
    paths = files.inside(base)
    code = [path for path in paths if path.endswith(_SUFFIXES)]
    tests = list(filter(is_test_file, code))
    settings = _settings(files, base, paths)
    globs = [word for word in (*arguments, *_values(_MATCH_KEY, settings)) if "*" in word and not word.startswith("-")]
    glob_folders = [join(base, glob.partition("*")[0]) for glob in globs]
    in_globs = [path for path in code if is_inside_any(path, glob_folders)]
    folders = layout.folders_of_tests(paths, [*tests, *in_globs], base)
    loaded = list(_loaded_files(files, base, settings, arguments))
    of_tests = {*tests, *loaded, *(set(code) - set(outside(code, folders)))}

    roles = _roles(files, base, code, of_tests)
    folders += layout.data_folders(files, base, sorted(of_tests), roles.source)
    names = [_name_pattern(base, path) for path in outside(tests, [*folders, *roles.product])]
    matched = _matched_patterns(files, base, globs)
    return [
        *layout.folder_patterns(layout.outermost(folders)),
        *dict.fromkeys(names),
        *(pattern for pattern in matched if not is_inside_any(pattern.removeprefix("/"), folders)),
        *map(anchored, outside([*loaded, *roles.helpers], [*folders, *roles.product])),
        *(f"!{anchored(path)}" for path in outside(roles.product, loaded)),
    ]


def _roles(files: ProjectFiles, base: str, code: list[str], of_tests: set[str]) -> layout.Roles:
    """Corrects what the names say of a package's code, by who imports each file."""
    importers = _importers(files, code)
    published = files.text(join(base, "package.json")).partition('"scripts"')[0]
    others = [path for path in code if path not in of_tests]
    helpers = [path for path in others if _is_helper(files, path, importers, of_tests)]
    helpers = [path for path in helpers if relative(path, base) not in published]
    source = [path for path in others if path not in helpers and _is_product(path, base)]
    product = [path for path in sorted(of_tests) if importers.get(path, set()).intersection(source)]
    return layout.Roles(source, helpers, product)


def _name_pattern(base: str, path: str) -> str:
    name = _TEST_NAME.search(basename(path))
    assert name is not None
    return layout.name_pattern(base, f"*{name[0]}") if name["mark"] else anchored(path)


def _settings(files: ProjectFiles, base: str, paths: list[str]) -> str:
    """Returns the text of the runners' settings. Most are programs, so they are searched and not parsed."""
    own = [path for path in paths if folder_of(path) == base and _SETTINGS_NAME.fullmatch(basename(path))]
    manifest = files.json(join(base, "package.json")) or {}
    return "\n".join([*map(files.text, own), *(repr(manifest.get(key, "")) for key in ("jest", "mocha"))])


def _values(key: re.Pattern[str], settings: str) -> list[str]:
    """Returns the paths that these keys are set to, from the package's folder."""
    words = []
    for value in key.findall(settings):
        words += re.findall(r"""["']([^"'\n]+)["']""", value) or re.findall(r"[\w./@][\w./@-]*", value)
    return [word.removeprefix("<rootDir>/").removeprefix("./") for word in words]


def _matched_patterns(files: ProjectFiles, base: str, globs: list[str]) -> list[str]:
    """Returns the runner's own globs whose file names mark tests. One such as src/**/*.js would cover source."""
    patterns = []
    for glob in globs:
        for plain in _without_braces(glob):
            stem, _, suffix = basename(plain).rpartition(".")
            is_readable = not re.search(r"[(){}!?+@\s]|\.\./", plain)
            is_used = any(path.endswith(plain.rpartition("*")[2]) for path in files.paths)
            is_usual = is_test_file(f"{stem}.{suffix}".replace("*", "x"))
            if is_readable and is_used and _TELLING_WORD.search(stem) and not is_usual:
                patterns.append(f"/{join(base, plain)}")
    return patterns


def _without_braces(glob: str) -> list[str]:
    choice = re.search(r"\{([^{}]*)\}", glob)
    if choice is None:
        return [glob]
    return [glob[: choice.start()] + option + glob[choice.end() :] for option in choice[1].split(",")]


def _loaded_files(files: ProjectFiles, base: str, settings: str, arguments: list[str]) -> Iterator[str]:
    """Yields the files that the runner loads before the tests, unless one is the package's own entry point."""
    words = [part for word in arguments for part in word.split("=", 1)]
    named = [words[index + 1] for index, word in enumerate(words[:-1]) if word in _LOADING_FLAGS]
    manifest = files.json(join(base, "package.json")) or {}
    entry_points = repr([manifest.get(key) for key in ("main", "exports", "bin", "files")])
    for name in dict.fromkeys([*named, *_values(_SETUP_KEY, settings)]):
        path = _resolve(files, join(base, name))
        if path is None or relative(path, base) in entry_points:
            continue
        is_among_source = relative(path, base).startswith(("src/", "lib/", "index."))
        if not is_among_source or re.search("(?i)test|setup|jest|mocha|mock", relative(path, base)):
            yield path


def _resolve(files: ProjectFiles, path: str) -> str | None:
    """Returns the file that an import of this path loads. TypeScript's imports name the .js file."""
    stem = re.sub(r"\.[cm]?jsx?$", "", path)
    candidates = [path, *(stem + suffix for suffix in _SUFFIXES), *(join(path, f"index{end}") for end in _SUFFIXES)]
    return next((candidate for candidate in candidates if candidate in files), None)


def imported_from(files: ProjectFiles, paths: list[str]) -> set[str]:
    """Returns all that these files import, also through other files of the project."""
    imported: set[str] = set()
    pending, seen = list(paths), set(paths)
    while pending:
        names = set(_imported_paths(files, pending.pop())) - imported
        imported |= names
        further = {path for path in (_resolve(files, name) for name in names) if path and path not in seen}
        seen |= further
        pending += further
    return imported


def _imported_paths(files: ProjectFiles, path: str) -> Iterator[str]:
    """Yields what a file imports: a path for a relative name or the usual alias of src/, and else the name itself."""
    if not path.endswith(_SUFFIXES):
        return
    for name in _IMPORT.findall(files.text(path)):
        if name.startswith(("@/", "~/")):
            yield join(f"/{path}".partition("/src/")[0].lstrip("/"), "src", name[2:])
        elif name.startswith("."):
            yield join(folder_of(path), name)
        else:
            # The mark keeps a package's name apart from a file of the same name.
            yield f"{PACKAGE_MARK}{name}"


def _importers(files: ProjectFiles, code: list[str]) -> dict[str, set[str]]:
    """Maps each file to those that import it."""
    importers: dict[str, set[str]] = {}
    for path in code:
        for name in _imported_paths(files, path):
            imported = _resolve(files, name)
            if imported is not None:
                importers.setdefault(imported, set()).add(path)
    return importers


def _is_product(path: str, base: str) -> bool:
    """False for settings, scripts, stories and examples, which may use a test's files without making them source."""
    name = relative(path, base)
    is_tooling = re.search(r"^(?:scripts?|tools?)/|(?:^|/)\.|\.(?:config|conf|stories|bench)\.|(?i:file)\.js$", name)
    return not is_tooling and layout.showcase_of(folder_of(name)) is None


def _is_helper(files: ProjectFiles, path: str, importers: dict[str, set[str]], of_tests: set[str]) -> bool:
    """True for a module that only tests import, and that is plainly not the code which they test."""
    users = importers.get(path, set())
    stem = basename(path).partition(".")[0]
    if _HELPER_NAME.search(path):
        return all(user in of_tests or _HELPER_NAME.search(user) for user in users)
    has_own_tests = stem == "index" or any(basename(user).partition(".")[0] == stem for user in users)
    return bool(users) and users <= of_tests and not has_own_tests and _HELPER_TEXT.search(files.text(path)) is not None
