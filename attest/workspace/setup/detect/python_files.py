"""Works out which of a Python project's files belong to its tests."""

import re
from fnmatch import fnmatchcase
from posixpath import basename

from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import (
    ProjectFiles,
    anchored,
    folder_of,
    has_name,
    is_inside,
    join,
    outside,
    relative,
    upwards,
)

_USUAL_NAMES = ("test_*.py", "*_test.py", "conftest.py")
_HELPER_NAME = re.compile(r"_?test(?:ing)?_?(?:utils?|utilities|helpers?|support|base|lib|common|fixtures)")
# What helpers hold, and so does a product's own public module for testing, such as click.testing.
_HELPER_TEXT = re.compile(
    r"(?m)^\s*(?:import|from) (?:pytest|unittest|mock|hypothesis|factory)\b|^def (?:assert|expect)_?\w*\("
    r"|^def (?:check|verify)\w*\(.*\n(?:\s+.*\n)*?\s+assert "
)
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|.*)")


def python_patterns(
    files: ProjectFiles, base: str, paths: list[str], tests: list[str], settings: dict[str, list[str]]
) -> list[str]:
    """Returns the patterns for the tests of the project in `base`, whose files are `paths`."""
    code = [path for path in paths if path.endswith(".py")]
    named = sorted({*tests, *(path for path in code if has_name(path, _USUAL_NAMES))})
    folders = layout.folders_of_tests(paths, tests, base)
    folders += _test_paths(base, code, named, settings)
    of_tests = {*named, *(set(code) - set(outside(code, folders)))}

    roles = _roles(files, base, code, of_tests)
    # A package such as django.test, which holds no tests and which the source imports, is source as a whole.
    shipped = [folder for folder in folders if _is_source_package(folder, roles.product, tests)]
    folders = [folder for folder in folders if folder not in shipped]
    folders += layout.data_folders(files, base, sorted(of_tests), roles.source)
    return [
        *layout.folder_patterns(layout.outermost(folders)),
        *_loose_patterns(base, outside(named, folders), code, settings),
        *map(anchored, roles.helpers),
        *(f"!{anchored(folder)}/**" for folder in shipped),
        *(f"!{anchored(path)}" for path in outside(roles.product, shipped)),
    ]


def _roles(files: ProjectFiles, base: str, code: list[str], of_tests: set[str]) -> layout.Roles:
    """Corrects what the names say of a project's code, by who imports each file."""
    imports = {path: _imported_names(files, path) for path in code}
    others = [path for path in code if path not in of_tests]
    helpers = [path for path in others if _is_helper(files, base, path, imports, of_tests)]
    source = [path for path in others if path not in helpers]
    product = [path for path in sorted(of_tests) if _is_used_by_its_package(files, path, imports, source)]
    return layout.Roles(source, helpers, product)


def _loose_patterns(base: str, loose: list[str], code: list[str], settings: dict[str, list[str]]) -> list[str]:
    """Returns the patterns for the test files that lie among the source."""
    names = [name for name in (*_USUAL_NAMES, "tests.py") if any(has_name(path, [name]) for path in loose)]
    names += [name for name in settings.get("python_files", []) if _names_only_tests(name, loose, code)]
    unnamed = [path for path in loose if not has_name(path, names)]
    return [*(layout.name_pattern(base, name) for name in names), *map(anchored, unnamed)]


def _test_paths(base: str, code: list[str], named: list[str], settings: dict[str, list[str]]) -> list[str]:
    """Returns those of pytest's `testpaths` that hold only tests. One may also name the source, for its doctests."""
    folders = []
    for folder in (join(base, path) for path in settings.get("testpaths", [])):
        inside = [path for path in code if is_inside(path, folder) and basename(path) != "__init__.py"]
        is_package = join(folder, "__init__.py") in code
        if folder not in (base, *code) and inside and not is_package and all(path in named for path in inside):
            folders.append(folder)
    return folders


def _names_only_tests(name: str, tests: list[str], code: list[str]) -> bool:
    """True if a pattern of `python_files` is needed, and is narrow enough to leave out source that comes later."""
    matching = [path for path in code if fnmatchcase(basename(path), name)]
    return name not in ("*.py", "*") and any(path in tests for path in matching)


def _module_name(files: ProjectFiles, path: str) -> str:
    """Returns the name by which a file is imported, going by the __init__.py files above it."""
    above = (folder for folder in upwards(folder_of(path)) if folder == "." or join(folder, "__init__.py") not in files)
    return relative(path, next(above)).removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _imported_names(files: ProjectFiles, path: str) -> set[str]:
    """Returns the full names that a file imports or loads as pytest plugins, and those of their packages."""
    text = files.text(path)
    package = _module_name(files, path).split(".")
    if basename(path) != "__init__.py":
        package.pop()
    names = re.findall(r"[\w.]+", " ".join(re.findall(r"(?m)^pytest_plugins\s*=\s*([\[(][^\])]*|.*)", text)))
    for origin, listed in _IMPORT.findall(text):
        dots = len(origin) - len(origin.lstrip("."))
        start = package[: len(package) - dots + 1] if dots else []
        for name in re.findall(r"(?:^|[,(])\s*([\w.*]+)", listed):
            names.append(".".join(filter(None, [*start, origin.lstrip("."), name])))
    return {name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}


def _is_helper(files: ProjectFiles, base: str, path: str, imports: dict[str, set[str]], of_tests: set[str]) -> bool:
    """True for a module that only tests import, and that is plainly not the code which they test."""
    names = relative(path, base).removesuffix(".py").split("/")
    is_named_so = any(map(_HELPER_NAME.fullmatch, names))
    is_in_package = join(folder_of(path), "__init__.py") in files or is_inside(path, join(base, "src"))
    if not is_named_so and (is_in_package or not _HELPER_TEXT.search(files.text(path))):
        return False
    module = _module_name(files, path)
    last_name = module.rpartition(".")[2]
    has_own_tests = any(basename(test) in (f"test_{last_name}.py", f"{last_name}_test.py") for test in of_tests)
    if has_own_tests or _is_published(files, base, module):
        return False
    spellings = {module, ".".join(names)}
    importers = {other for other, imported in imports.items() if spellings & imported}
    # Helpers may import each other.
    importers -= {other for other in importers - of_tests if _HELPER_NAME.search(other)}
    return bool(importers) and importers <= of_tests


def _is_published(files: ProjectFiles, base: str, module: str) -> bool:
    """True if the manifest gives this module as the project's name, an entry point or one of its modules."""
    mention = re.compile(rf"""(?:["']|= ){re.escape(module).replace("_", "[-_]")}(?:["':]|$)""", re.MULTILINE)
    return any(mention.search(files.text(join(base, name))) for name in ("pyproject.toml", "setup.py", "setup.cfg"))


def _is_used_by_its_package(files: ProjectFiles, path: str, imports: dict[str, set[str]], source: list[str]) -> bool:
    """True for a file that is named or placed like a test, and that the source around it imports."""
    module = _module_name(files, path)
    package = module.partition(".")[0]
    importers = [other for other in source if module in imports[other]]
    if "." not in module:
        return any(folder_of(other) == folder_of(path) for other in importers) and not _has_tests(files, path)
    return any(_module_name(files, other).partition(".")[0] == package for other in importers)


def _has_tests(files: ProjectFiles, path: str) -> bool:
    return re.search(r"(?m)^\s*(?:async )?def test", files.text(path)) is not None


def _is_source_package(folder: str, product: list[str], tests: list[str]) -> bool:
    has_tests = any(is_inside(path, folder) and fnmatchcase(basename(path), "test_*.py") for path in tests)
    return not has_tests and any(is_inside(path, folder) for path in product)
