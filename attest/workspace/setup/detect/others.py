"""Tests for which no command with per-test results is known: other ecosystems, and a Makefile's `test`."""

import re
from collections.abc import Iterator

from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import ProjectFiles, folder_of
from attest.workspace.setup.detect.suite import Gap, Suite, missing_program

# An ecosystem's name, the paths that show its tests, what such a file must hold, and a command to start from.
_ECOSYSTEMS = (
    (".NET", r"\.(?:cs|fs|vb)proj$", r"(?i)Test\.Sdk|xunit|nunit|mstest", "dotnet test --logger trx"),
    ("Ruby", r"_spec\.rb$", "", "bundle exec rspec"),
    ("Ruby", r"_test\.rb$|(?:^|/)test_[^/]*\.rb$", "", "bundle exec rake test"),
    ("PHP", r"(?:^|/)phpunit(?:\.dist)?\.xml(?:\.dist)?$|Test\.php$", "", "vendor/bin/phpunit --log-junit FILE"),
    ("CMake", r"(?:^|/)CMakeLists\.txt$", r"(?i)enable_testing|add_test|CTest", "ctest --output-junit FILE"),
    ("Meson", r"(?:^|/)meson\.build$", r"\btest\(", "meson test"),
    ("Bazel", r"(?:^|/)BUILD(?:\.bazel)?$", r"_test\(", "bazel test //..."),
    ("Swift", r"(?:^|/)Package\.swift$", "testTarget", "swift test --xunit-output FILE"),
    ("Elixir", r"_test\.exs$", "", "mix test"),
    ("Dart", r"_test\.dart$", "", "dart test"),
    ("sbt", r"(?:^|/)build\.sbt$", "", "sbt test"),
    ("Clojure", r"_test\.clj[cs]?$", "", "lein test"),
    ("Haskell", r"\.cabal$", r"(?im)^test-suite", "cabal test"),
    ("Perl", r"(?:^|/)t/[^/]*\.t$", "", "prove -v"),
    ("R", r"(?:^|/)tests/testthat\.R$", "", "R CMD check"),
    ("Julia", r"(?:^|/)test/runtests\.jl$", "", "julia --project test/runtests.jl"),
    ("Zig", r"(?:^|/)build\.zig$", "addTest", "zig build test"),
    ("Deno", r"(?:^|/)deno\.jsonc?$", '"test"', "deno test --junit-path FILE"),
    ("Bats", r"\.bats$", "", "bats --tap"),
)
_ANY_ECOSYSTEM = re.compile("|".join(row[1] for row in _ECOSYSTEMS))
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_KNOWN_RUNNER = re.compile(
    r"(?i)\b(?:py\.?test|unittest|tox|nox|jest|vitest|mocha|npm|pnpm|yarn|go|cargo|mvnw?|gradlew?)\b"
)


def find(files: ProjectFiles) -> Iterator[Gap]:
    """Yields a gap for each ecosystem that has tests here."""
    paths = [path for path in files.paths if _ANY_ECOSYSTEM.search(path) and not layout.is_data(folder_of(path))]
    for name, path_mark, text_mark, command in _ECOSYSTEMS:
        for path in paths:
            if re.search(path_mark, path) and re.search(text_mark, files.text(path)):
                yield Gap(f"{name} tests ({path})", f"add a requirement with a report, such as for `{command}`")
                break


def make_test(files: ProjectFiles, *, has_suites: bool) -> Iterator[Suite | Gap]:
    """Yields `make test` as a suite if there is no other, and as a gap if it seems to run something else."""
    makefile = next((files.text(name) for name in _MAKEFILES if name in files), "")
    rule = re.search(r"(?m)^test[ \t]*:(?!=).*(?:\n\t.*)*", makefile)
    if rule is None:
        return
    if not has_suites:
        patterns = tuple(layout.folder_patterns(layout.folders_of_tests(files.paths, [], ".")))
        obstacle = missing_program("make")
        yield Suite(runner="make test", folder=".", argv=("make", "test"), patterns=patterns, obstacle=obstacle)
    elif not _KNOWN_RUNNER.search(rule[0]):
        yield Gap("`make test`", "it may run more than the suites that were found")
