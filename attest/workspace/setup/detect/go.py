"""Go: one suite for each module, since `./...` stops at a nested module whether or not a go.work lists it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from attest.model.collectors.command import STANDARD_OUTPUT
from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import ProjectFiles, anchored, folder_of, group_by_owner, join, upwards
from attest.workspace.setup.detect.suite import Gap, Suite, missing_program

_COMMAND = ("go", "test", "-v", "-count=1", "./...")
_VARIABLES = ("GOPATH", "GOMODCACHE", "GOCACHE", "GOPROXY", "GOPRIVATE")
_HELPER_NAME = re.compile(r"test(?:ing)?_?(?:utils?|helpers?|support|lib)")


def find(files: ProjectFiles) -> Iterator[Suite | Gap]:
    """Yields a suite for each module."""
    modules = group_by_owner(files.paths, files.folders_with("go.mod"))
    for folder, paths in modules.items():
        code = [path for path in paths if path.endswith(".go") and not layout.is_data(folder_of(path))]
        tests = [path for path in code if path.endswith("_test.go")]
        yield Suite(
            runner="go test",
            folder=folder,
            argv=_COMMAND,
            report=STANDARD_OUTPUT,
            env=(*_VARIABLES, *_workspace_setting(files, folder)),
            keep=(join(folder, "vendor"),) if f"{join(folder, 'vendor')}/" in files.ignored else (),
            patterns=("*_test.go", "testdata/", *_patterns(files, folder, code, tests)),
            has_tests=bool(tests),
            obstacle=missing_program("go"),
        )


def _workspace_setting(files: ProjectFiles, module: str) -> tuple[str, ...]:
    """Turns the workspace off for a module that its go.work does not list. Go refuses to test that one otherwise."""
    for folder in upwards(module):
        if join(folder, "go.work") in files:
            text = re.sub(r"//.*", "", files.text(join(folder, "go.work")))
            uses = " ".join(re.findall(r"(?m)^\s*use\s*(\([^)]*\)|\S+)", text))
            members = {join(folder, word) for word in re.findall(r'[^\s()"]+', uses)}
            return () if module in members else ("GOWORK=off",)
    return ()


def _patterns(files: ProjectFiles, module: str, code: list[str], tests: list[str]) -> list[str]:
    """Returns the folders of the tests' data, and the packages that serve only the tests."""
    source = [path for path in code if not path.endswith("_test.go")]
    packages: dict[str, list[str]] = defaultdict(list)
    for path in source:
        packages[folder_of(path)].append(path)
    helpers = [package for package, paths in packages.items() if _looks_like_helper(files, module, package, paths)]
    product = [path for path in source if folder_of(path) not in helpers]
    patterns = layout.folder_patterns(layout.data_folders(files, module, tests, product))
    for package in helpers:
        if not _is_imported(files, module, package, product):
            patterns.append(f"{anchored(package)}/*.go")
        elif layout.folder_of_tests(f"{package}/", module):
            patterns += [f"!{anchored(path)}" for path in packages[package]]
    return patterns


def _looks_like_helper(files: ProjectFiles, module: str, package: str, paths: list[str]) -> bool:
    """True for a package that is named as a helper, or that no other module can import and that is all about tests."""
    names = package.split("/")
    if package == module:
        return False
    if _HELPER_NAME.fullmatch(names[-1]) or layout.folder_of_tests(paths[0], module):
        return True
    return "internal" in names and all(re.search(r'(?m)^(?:import)?\s*"testing"', files.text(path)) for path in paths)


def _is_imported(files: ProjectFiles, module: str, package: str, importers: list[str]) -> bool:
    ending = package if module == "." else package.removeprefix(f"{module}/")
    return any(f'/{ending}"' in files.text(path) for path in importers)
