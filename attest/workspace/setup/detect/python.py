"""Python: pytest or unittest, for each project that has tests."""

import configparser
import re
import shutil
from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import basename

from msgspec import Struct, structs

from attest.model.collectors.command import STANDARD_OUTPUT
from attest.wording import plural
from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import (
    ProjectFiles,
    anchored,
    folder_of,
    group_by_owner,
    has_name,
    is_inside,
    is_inside_any,
    join,
    lookup,
    relative,
    strings,
    upwards,
)
from attest.workspace.setup.detect.python_environment import (
    Interpreter,
    has_module,
    has_own_environment,
    install_advice,
    interpreters,
)
from attest.workspace.setup.detect.python_files import python_patterns
from attest.workspace.setup.detect.suite import Gap, Suite, located, report_path

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "Pipfile", "manage.py")
_PYTEST_NAMES = ("test_*.py", "*_test.py")
_UNITTEST_NAMES = ("test*.py", "*_test.py", "*_tests.py")
_SOURCE_FOLDERS = ("src", "lib", "python", "source")
# Stale bytecode can outlive a same-size edit made within a second, and pass for the new source.
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE=1"
_HAS_TEST = re.compile(r"(?m)^\s*(?:async )?def test|^class \w+\(.*Test")
_NEEDS_PYTEST = re.compile(r"(?m)^(?:import|from) pytest\b|^(?:async )?def test\w*\((?!self\b)|^class Test\w*:")
_GENERATED = re.compile(r"\.(?:py|so|pyd|dylib|mo)$|\.(?:egg|dist)-info/$")


class _Project(Struct, frozen=True):
    """A folder with a manifest: its files, its test files, and pytest's settings, which are None if it has none."""

    folder: str
    paths: list[str]
    tests: list[str]
    settings: dict[str, list[str]] | None

    def setting(self, name: str) -> list[str]:
        return (self.settings or {}).get(name, [])


def find(files: ProjectFiles) -> Iterator[Suite | Gap]:
    """Yields a suite for each project, and for tests at the top that have no manifest."""
    with_manifest = files.folders_with(*_MANIFESTS)
    folders = [".", *(folder for folder in with_manifest if folder != "." and not _is_collected_above(files, folder))]
    projects = [_project(files, folder, paths) for folder, paths in group_by_owner(files.paths, folders).items()]
    for project in projects:
        if project.tests or (project.folder == "." and "." in with_manifest):
            inner = [other.folder for other in projects if other.tests and other is not project]
            yield from _suites(files, project, [folder for folder in inner if is_inside(folder, project.folder)])


def _is_collected_above(files: ProjectFiles, folder: str) -> bool:
    """True if an outer project's `testpaths` takes in this folder's tests, or the folder is part of its tests."""
    for above in upwards(folder)[1:]:
        if layout.folder_of_tests(f"{folder}/file", above) and any(join(above, name) in files for name in _MANIFESTS):
            return True
        for path in (_pytest_settings(files, above) or {}).get("testpaths", []):
            pairs = zip(relative(folder, above).split("/"), join(path).split("/"), strict=False)
            if all(fnmatchcase(name, pattern) for name, pattern in pairs):
                return True
    return False


def _project(files: ProjectFiles, folder: str, paths: list[str]) -> _Project:
    settings = _pytest_settings(files, folder)
    names = (settings or {}).get("python_files") or (_UNITTEST_NAMES if settings is None else _PYTEST_NAMES)
    tests = [
        path
        for path in paths
        if path.endswith(".py")
        and any(
            fnmatchcase(f"/{path}", f"*/{name}") if "/" in name else fnmatchcase(basename(path), name) for name in names
        )
        and not layout.is_data(folder_of(path))
        and _HAS_TEST.search(files.text(path))
    ]
    return _Project(folder, paths, tests, settings)


def _pytest_settings(files: ProjectFiles, folder: str) -> dict[str, list[str]] | None:
    """Returns the words of each of pytest's settings, from the first file that pytest would take them from."""
    in_pyproject = lookup(files.toml(join(folder, "pyproject.toml")), "tool", "pytest")
    tables = [
        *(lookup(files.toml(join(folder, name)), "pytest") for name in ("pytest.toml", ".pytest.toml")),
        *(_section(files, join(folder, name), "pytest") for name in ("pytest.ini", ".pytest.ini")),
        lookup(in_pyproject, "ini_options") or in_pyproject,
        _section(files, join(folder, "tox.ini"), "pytest"),
        _section(files, join(folder, "setup.cfg"), "tool:pytest"),
    ]
    for table in tables:
        if isinstance(table, dict):
            return {name: " ".join(strings(value)).split() for name, value in table.items()}
    return None


def _section(files: ProjectFiles, path: str, name: str) -> dict[str, str] | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(files.text(path))
    except configparser.Error:
        return None
    return dict(parser[name]) if parser.has_section(name) else None


def _suites(files: ProjectFiles, project: _Project, inner: list[str]) -> Iterator[Suite | Gap]:
    """Yields pytest if the project is written for it, and otherwise unittest, which needs nothing installed."""
    folder = project.folder
    candidates = list(interpreters(files, folder))
    if candidates and project.tests and not _is_for_pytest(files, project):
        suite, unreached = _unittest(files, project, candidates[0])
        with_pytest = _with_pytest(files, folder, candidates) if unreached else None
        # pytest also finds the tests in folders that are no packages.
        if with_pytest is None or not all(has_name(path, _PYTEST_NAMES) for path in project.tests):
            yield suite
            if unreached:
                what = located(f"{plural(len(unreached), 'Python test file')}, such as {unreached[0]}", folder)
                yield Gap(what, "unittest does not find them from one folder; add __init__.py files, or use pytest")
            return
    yield _pytest(files, project, _with_pytest(files, folder, candidates), inner)


def _is_for_pytest(files: ProjectFiles, project: _Project) -> bool:
    if project.settings is not None or any(basename(path) == "conftest.py" for path in project.paths):
        return True
    collected = [path for path in project.tests if has_name(path, _PYTEST_NAMES)]
    return any(_NEEDS_PYTEST.search(files.text(path)) for path in collected)


def _with_pytest(files: ProjectFiles, folder: str, candidates: list[Interpreter]) -> Interpreter | None:
    return next((python for python in candidates if has_module(files, folder, python, "pytest")), None)


def _pytest(files: ProjectFiles, project: _Project, python: Interpreter | None, inner: list[str]) -> Suite:
    folder = project.folder
    report = ".attest/junit.xml" if folder == "." else report_path(folder, "junit.xml")
    arguments = ("pytest", *_pytest_options(files, project, inner), f"--junitxml={report}")
    if python is not None:
        return _suite(files, project, python, "pytest", ("-m", *arguments), report)
    if shutil.which("pytest") and not has_own_environment(files, folder):
        suite = _suite(files, project, Interpreter("pytest"), "pytest", arguments[1:], report)
        # Unlike `python -m`, the program does not put the current folder on the path.
        search_path = ":".join([".", *_source_folders(project)])
        return structs.replace(suite, env=(_NO_BYTECODE, f"PYTHONPATH={search_path}"))
    suite = _suite(files, project, Interpreter(".venv/bin/python"), "pytest", ("-m", *arguments), report)
    return structs.replace(suite, obstacle=f"no Python here has pytest: {install_advice(files, folder)}")


def _pytest_options(files: ProjectFiles, project: _Project, inner: list[str]) -> list[str]:
    """Returns the options that make pytest find all of this project's tests, and none of the `inner` projects'."""
    options = []
    if files.repository is None:
        # Outside git nothing can be ignored, so pytest's cache would change the tree.
        options += ["-p", "no:cacheprovider"]
    if not project.setting("testpaths"):
        options += [f"--ignore={relative(other, project.folder)}" for other in layout.outermost(inner)]
    odd_names = [path for path in project.tests if not has_name(path, _PYTEST_NAMES)]
    if odd_names and project.settings is None:
        names = [*_PYTEST_NAMES, *sorted({_shape(basename(path)) for path in odd_names})]
        options += ["-o", f"python_files={' '.join(names)}"]
    return options


def _shape(name: str) -> str:
    return "*_tests.py" if name.endswith("_tests.py") else name


def _unittest(files: ProjectFiles, project: _Project, python: Interpreter) -> tuple[Suite, list[str]]:
    """Returns the command that finds most of the test files, and the files that it does not find."""
    folder = project.folder
    names = [name for name in (*_UNITTEST_NAMES, "*test*.py") if all(has_name(path, (name,)) for path in project.tests)]
    naming = [] if names[0] == "test*.py" else ["-p", names[0]]
    reached: dict[str, list[str]] = {}
    for path in project.tests:
        # Discovery goes down only into packages, so it must start in the nearest folder that is none.
        plain = (
            above for above in upwards(folder_of(path)) if above == folder or join(above, "__init__.py") not in files
        )
        reached.setdefault(next(plain), []).append(path)
    start = max(reached, key=lambda start: len(reached[start]))
    arguments = ["-m", "unittest", "discover", "-v", *naming]
    if "django" in files.text(join(folder, "manage.py")):
        arguments = ["manage.py", "test", "--noinput", "-v", "2", *naming]
        arguments += [] if start == folder else [relative(start, folder)]
    elif start != folder:
        arguments += ["-s", relative(start, folder)]
    suite = _suite(files, project, python, "unittest", tuple(arguments), STANDARD_OUTPUT)
    return suite, [path for path in project.tests if path not in reached[start]]


def _suite(
    files: ProjectFiles, project: _Project, python: Interpreter, runner: str, arguments: tuple[str, ...], report: str
) -> Suite:
    # Without this, the tests could pass on an installed copy of older source.
    source_folders = _source_folders(project)
    search_path = [f"PYTHONPATH={':'.join(source_folders)}"] if source_folders else []
    environment = [python.environment] if python.environment else []
    return Suite(
        runner=runner,
        folder=project.folder,
        argv=(python.program, *arguments),
        report=report,
        env=(_NO_BYTECODE, *search_path),
        keep=(*environment, *_generated_files(files, project)),
        caches=tuple(anchored(path) for path in environment if not _is_ignored(files, path)),
        patterns=tuple(python_patterns(files, project.folder, project.paths, project.tests, project.settings or {})),
        has_tests=bool(project.tests),
        links={path: python.target for path in environment if python.target},
    )


def _is_ignored(files: ProjectFiles, folder: str) -> bool:
    return is_inside_any(folder, [path.removesuffix("/") for path in files.ignored])


def _source_folders(project: _Project) -> list[str]:
    """Returns the folders such as src/ from which the project's modules are imported."""
    folders = []
    for name in _SOURCE_FOLDERS:
        folder = join(project.folder, name)
        code = [relative(path, folder) for path in project.paths if path.endswith(".py") and is_inside(path, folder)]
        # Loose scripts in a lib/ may have the names of the standard library's modules.
        is_root = bool(code) if name == "src" else any(re.fullmatch(r"\w+/__init__\.py", path) for path in code)
        if is_root and "__init__.py" not in code:
            folders.append(name)
    return folders


def _generated_files(files: ProjectFiles, project: _Project) -> list[str]:
    """Returns the ignored modules, extensions and metadata that a build left among the project's packages."""
    packages = {folder_of(path) for path in project.paths if path.endswith(".py")}
    beside_packages = {project.folder, *(join(project.folder, name) for name in _source_folders(project))}
    kept = []
    for path in files.ignored:
        name = path.removesuffix("/")
        places = packages - beside_packages if path.endswith(".py") else packages | beside_packages
        is_test_code = basename(name) == "conftest.py" or has_name(name, _PYTEST_NAMES)
        if _GENERATED.search(path) and folder_of(name) in places and path.isprintable() and not is_test_code:
            kept.append(name)
    return kept
