"""Maven and Gradle: one suite for each build, with all of its modules."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator

from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import (
    ProjectFiles,
    anchored,
    group_by_owner,
    is_inside,
    join,
    relative,
    upwards,
)
from attest.workspace.setup.detect.suite import Gap, Suite, located, missing_program

_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_GRADLE_BUILDS = ("build.gradle", "build.gradle.kts")
_WRAPPER_NEEDS = {"gradlew": "gradle/wrapper/gradle-wrapper.jar", "mvnw": ".mvn/wrapper/maven-wrapper.properties"}
# A source set such as src/test, src/testFixtures or src/integrationTest.
_TEST_SOURCES = re.compile(r"(?:.*?/)??src/(?:test(?:[A-Z]\w*)?|[a-z]\w*Test)(?=/)")


def find(files: ProjectFiles) -> Iterator[Suite | Gap]:
    """Yields a suite for each build. Where Maven and Gradle both build one folder, one that can run is enough."""
    builds: dict[str, Suite] = {}
    for suite in (*_maven_builds(files), *_gradle_builds(files)):
        if suite.folder not in builds or (builds[suite.folder].obstacle and not suite.obstacle):
            builds[suite.folder] = suite
    for folder, suite in builds.items():
        # A build inside another's test sources is a test's input.
        if not _TEST_SOURCES.match(f"{folder}/") and "/src/it/" not in f"/{folder}/":
            yield suite
            yield from _other_tasks(files, suite)


def _maven_builds(files: ProjectFiles) -> Iterator[Suite]:
    folders = files.folders_with("pom.xml")
    poms = {folder: re.sub(r"(?s)<!--.*?-->", "", files.text(join(folder, "pom.xml"))) for folder in folders}
    modules = {
        join(folder, module.strip().removesuffix("pom.xml"))
        for folder, pom in poms.items()
        for listing in re.findall(r"(?s)<(?:modules|subprojects)>.*?</(?:modules|subprojects)>", pom)
        for module in re.findall(r"<(?:module|subproject)>\s*([^<\s][^<]*)</", listing)
    }
    builds = group_by_owner(files.paths, [folder for folder in folders if folder not in modules])
    for folder, paths in builds.items():
        program, obstacle = _program(files, folder, "mvnw", "mvn")
        custom = [
            join(module, re.sub(r"^\$\{(?:project\.)?basedir\}/", "", path.strip()))
            for module, pom in poms.items()
            for path in re.findall(r"<testSourceDirectory>([^<]+)<", pom)
            if is_inside(module, folder)
        ]
        tests = [path for path in custom if path != folder and any(is_inside(file, path) for file in paths)]
        tests += _test_sources(paths)
        yield Suite(
            runner="Maven",
            folder=folder,
            argv=(*program, "--batch-mode", "--fail-at-end", "test"),
            report="**/target/surefire-reports/TEST-*.xml",
            env=("JAVA_HOME",),
            caches=("target/",),
            patterns=_patterns(tests),
            has_tests=bool(tests),
            obstacle=obstacle,
        )


def _gradle_builds(files: ProjectFiles) -> Iterator[Suite]:
    with_settings = files.folders_with(*_GRADLE_SETTINGS)
    alone = [folder for folder in files.folders_with(*_GRADLE_BUILDS) if set(upwards(folder)).isdisjoint(with_settings)]
    for folder, paths in group_by_owner(files.paths, [*with_settings, *layout.outermost(alone)]).items():
        program, obstacle = _program(files, folder, "gradlew", "gradle")
        tests = _test_sources(paths)
        yield Suite(
            runner="Gradle",
            folder=folder,
            # Gradle would skip tests that are up to date or cached, and its daemon would outlive the command.
            argv=(*program, "cleanTest", "test", "--continue", "--no-build-cache", "--no-daemon"),
            report="**/build/test-results/**/TEST-*.xml",
            env=("JAVA_HOME", "GRADLE_USER_HOME", "ANDROID_HOME"),
            caches=(".gradle/", *(f"{anchored(join(module, 'build'))}/" for module in _modules(files, folder))),
            patterns=_patterns(tests),
            has_tests=bool(tests),
            obstacle=obstacle,
        )


def _modules(files: ProjectFiles, build: str) -> list[str]:
    """Returns the folders in which Gradle writes a build/. A pattern for all of them would hide a package's source."""
    with_source = {path.rpartition("/src/")[0] for path in files.paths if re.search("/src/(?:main|test)/", path)}
    folders = {build, *with_source, *files.folders_with(*_GRADLE_BUILDS)}
    return sorted(folder for folder in folders if is_inside(folder, build))


def _program(files: ProjectFiles, folder: str, wrapper: str, installed: str) -> tuple[tuple[str, ...], str | None]:
    """Returns the words that start the build tool, by the project's wrapper if it has one, and any obstacle."""
    script = next((join(above, wrapper) for above in upwards(folder) if join(above, wrapper) in files), None)
    if script is None or not _has_wrapper_files(files, script):
        return (installed,), missing_program(installed)
    obstacle = None if os.environ.get("JAVA_HOME") or shutil.which("java") else missing_program("java")
    path = relative(script, folder)
    if not os.access(files.root / script, os.X_OK):
        return ("sh", path), obstacle
    return (path if "/" in path else f"./{path}",), obstacle


def _has_wrapper_files(files: ProjectFiles, script: str) -> bool:
    """False for a wrapper that cannot start in a clean copy, as when git ignores Gradle's jar."""
    folder, name = posixpath.split(script)
    return join(folder, _WRAPPER_NEEDS[name]) in files


def _test_sources(paths: list[str]) -> list[str]:
    matches = (_TEST_SOURCES.match(path) for path in paths)
    return sorted({match[0] for match in matches if match and "src/main/" not in match[0]})


def _patterns(folders: list[str]) -> tuple[str, ...]:
    patterns = [
        f"**/src/{folder.rpartition('/')[2]}/" if _TEST_SOURCES.match(f"{folder}/") else f"{anchored(folder)}/"
        for folder in folders
    ]
    return tuple(dict.fromkeys(patterns))


def _other_tasks(files: ProjectFiles, suite: Suite) -> Iterator[Gap]:
    """Yields the tests that the goal or task `test` leaves out."""
    paths = [path for path in files.paths if is_inside(path, suite.folder)]
    if suite.runner == "Maven":
        if any(re.search(r"src/test/.*IT\.(?:java|kt)$", path) for path in paths):
            yield Gap(located("Maven's integration tests", suite.folder), "only `mvn verify` runs them")
        return
    source_sets = {folder.rpartition("/")[2] for folder in _test_sources(paths)} - {"test", "testFixtures"}
    if source_sets:
        names = ", ".join(sorted(source_sets))
        yield Gap(located(f"Gradle's {names}", suite.folder), "the task `test` may not run them")
