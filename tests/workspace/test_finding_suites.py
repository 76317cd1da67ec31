"""Which suites `init` finds in a project's files, which it says it left out, and which files it takes for tests."""

import json
import sys

import pytest

from attest.model.contract.load import load_contract
from attest.workspace.setup.detect.survey import survey
from attest.workspace.setup.templates import draft

UNITTEST = "import unittest\nclass Cart(unittest.TestCase):\n    def test_total(self): pass\n"
PYTEST = "def test_total(): pass\n"
JEST_ARGUMENTS = "--ci --json --outputFile=.attest/reports/jest.json"
MOCHA_ARGUMENTS = "--forbid-only --reporter xunit --reporter-options output=.attest/reports/mocha.xml"
VITEST_ARGUMENTS = "--reporter=default --reporter=junit --outputFile.junit=.attest/reports/vitest.xml"
PYTEST_ARGUMENTS = "-m pytest -p no:cacheprovider --junitxml=.attest/junit.xml"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Empties PATH, and returns a function that puts a shell script there, or at a path in the project."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.delenv("JAVA_HOME", raising=False)

    def write(name, script="exit 0"):
        path = tmp_path / ("shop" if "/" in name else "bin") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    for name in ("npm", "go", "cargo", "mvn", "gradle", "java", "make"):
        write(name)
    return write


@pytest.fixture
def find(tmp_path, install):
    """Returns a function that writes files and surveys them. The contract for what it finds must load."""

    def surveyed(files):
        for name, content in files.items():
            path = tmp_path / "shop" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        found = survey(tmp_path / "shop", None)
        text = draft("agent_task", found, in_git=True).contract
        assert str(tmp_path) not in text and sys.prefix not in text
        written = load_contract(text, "attest.yaml").claims["tests-pass"].requirements
        assert [wanted.collect.argv for wanted in written if wanted.collect] == [s.argv for s in found.runnable]
        return found

    return surveyed


def commands(found):
    return [(suite.folder, suite.command) for suite in found.runnable]


def gaps(found):
    return [gap.what for gap in found.gaps]


def package(**scripts):
    return {"package.json": {"scripts": scripts}, "node_modules/.keep": "", "cart.test.js": ""}


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"test_cart.py": UNITTEST}, "-m unittest discover -v"),
        ({"tests/test_cart.py": UNITTEST}, "-m unittest discover -v -s tests"),
        ({"tests/__init__.py": "", "tests/cart_test.py": UNITTEST}, "-m unittest discover -v -p '*_test.py'"),
        (
            {"manage.py": "import django", "cart/__init__.py": "", "cart/tests.py": UNITTEST},
            "manage.py test --noinput -v 2",
        ),
        ({"test_cart.py": PYTEST}, PYTEST_ARGUMENTS),
        ({"test_cart.py": UNITTEST, "conftest.py": ""}, PYTEST_ARGUMENTS),
        ({"check_cart.py": PYTEST, "tox.ini": "\ufeff[pytest]\r\npython_files = check_*.py\r\n"}, PYTEST_ARGUMENTS),
    ],
)
def test_python_gets_the_runner_that_its_tests_are_written_for(find, install, files, arguments):
    install("python3")
    assert commands(find(files)) == [(".", f"python3 {arguments}")]


@pytest.mark.parametrize("environment", [".venv", "venv", ".tox/py312"])
def test_the_projects_environment_outranks_the_systems_python(find, install, environment):
    install("python")
    install(f"{environment}/bin/python")
    (suite,) = find({"tests/test_cart.py": PYTEST, "src/cart.py": ""}).runnable
    assert suite.argv[0] == f"{environment}/bin/python" and suite.keep == (environment,)
    assert "PYTHONPATH=src" in suite.env


def test_poetrys_environment_is_reached_by_a_link(find, install, tmp_path):
    install("../elsewhere/bin/python")
    install("poetry", f"echo {tmp_path}/elsewhere")
    (suite,) = find({"poetry.lock": "", "test_cart.py": PYTEST}).runnable
    assert suite.argv[0] == ".venv/bin/python" and suite.links == {".venv": f"{tmp_path}/elsewhere"}


@pytest.mark.parametrize(
    ("files", "obstacle"),
    [
        ({"test_cart.py": PYTEST}, "no Python here has pytest"),
        ({"test_cart.py": PYTEST, "uv.lock": ""}, "run `uv sync`"),
        ({"package.json": {"scripts": {"test": "jest"}}}, "run `npm install`"),
        ({"go.mod": "", "a_test.go": ""}, "go is not on PATH"),
    ],
)
def test_a_command_that_cannot_run_is_not_written(find, install, tmp_path, files, obstacle):
    install("python", "exit 1")
    install("uv")
    (tmp_path / "bin/go").unlink()
    found = find(files)
    assert found.runnable == [] and obstacle in found.suites[0].obstacle
    assert any(obstacle in warning for warning in draft("code_change", found, in_git=True).warnings)


def test_python_projects_inside_another_each_run_their_own_tests(find, install):
    install("python")
    found = find({"test_a.py": PYTEST, "api/pyproject.toml": "", "api/tests/test_b.py": PYTEST})
    assert [suite.folder for suite in found.runnable] == [".", "api"]
    assert "--ignore=api" in found.suites[0].argv and found.suites[1].report == "../.attest/reports/api/junit.xml"


def test_unittest_files_that_discovery_misses_are_named(find, install):
    install("python", "exit 1")
    found = find({"a/test_a.py": UNITTEST, "a/test_b.py": UNITTEST, "b/test_c.py": UNITTEST})
    assert gaps(found) == ["1 Python test file, such as b/test_c.py"]


@pytest.mark.parametrize(
    ("scripts", "command"),
    [
        ({"test": "jest"}, f"npm test -- {JEST_ARGUMENTS}"),
        ({"test": "react-scripts test"}, f"npm test -- {JEST_ARGUMENTS}"),
        ({"test": "cross-env TZ=UTC vitest"}, f"npm test -- {VITEST_ARGUMENTS}"),
        ({"test": "npm run unit", "unit": "node --test"}, "npm run unit"),
        (
            {"test": "run-s lint test:*", "lint": "xo", "test:a": "nyc mocha"},
            f"npm run test:a -- {MOCHA_ARGUMENTS}",
        ),
        ({"test": "eslint . && jest --watch"}, f"npm exec -c 'jest {JEST_ARGUMENTS}'"),
        ({"test": "mocha --bail -R dot spec/"}, f"npm exec -c 'mocha spec/ {MOCHA_ARGUMENTS}'"),
        ({"test": "tsc && jest"}, f"npm exec -c 'tsc && jest {JEST_ARGUMENTS}'"),
        (
            {"test": "npm run gen && jest", "gen": "cd api && make"},
            f"npm exec -c '(cd api && make) && jest {JEST_ARGUMENTS}'",
        ),
    ],
)
def test_a_script_is_followed_to_its_runner(find, scripts, command):
    found = find(package(**scripts))
    assert commands(found) == [(".", command)] and found.suites[0].report and not found.gaps


@pytest.mark.parametrize(("manager", "lock_file"), [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")])
def test_the_projects_package_manager_is_used_if_it_is_installed(find, install, manager, lock_file):
    files = {**package(test="jest"), lock_file: ""}
    assert find(files).suites[0].argv[0] == "npm"
    install(manager)
    command = find(files).suites[0].command
    assert command.startswith(manager) and command.endswith(f" run test {JEST_ARGUMENTS}")


def test_each_runner_of_a_script_gets_a_suite_and_the_rest_is_named(find):
    scripts = {"test": "jest && mocha && node smoke.js", "test:e2e": "playwright test"}
    found = find(package(**scripts))
    assert [suite.runner for suite in found.runnable] == ["jest", "mocha"]
    assert gaps(found) == ["`node smoke.js`", "the script test:e2e"]


@pytest.mark.parametrize("script", ["npm test --workspaces", "pnpm -r test", "turbo run test", "cd web && npm test"])
def test_each_member_of_a_workspace_gets_a_suite(find, script):
    found = find(
        {
            "package.json": {"scripts": {"test": script}},
            "node_modules/.keep": "",
            "web/package.json": {"scripts": {"test": "vitest run"}},
            "api/package.json": {"scripts": {"test": "jest"}},
            "cli/package.json": {"name": "cli"},
            "cli/main.test.js": "",
        }
    )
    assert [suite.title for suite in found.runnable] == ["jest in api/", "vitest in web/"]
    assert gaps(found) == ["JavaScript tests in cli/"]


def test_an_unknown_runner_is_replaced_by_a_known_dependency_or_warned_of(find):
    files = package(test="scripts test")
    (warning,) = draft("code_change", find(files), in_git=True).warnings
    assert "zero tests" in warning
    files["package.json"]["devDependencies"] = {"vitest": "2"}
    found = find(files)
    assert [suite.runner for suite in found.runnable] == ["vitest"] and gaps(found) == ["`scripts test`"]


@pytest.mark.parametrize("imported", ["./dist/cart.js", ".", "shop", "./macro"])
def test_tests_that_load_built_files_build_them_first(find, imported):
    files = package(test="mocha", build="tsc") | {"cart.test.js": f"require('{imported}')"}
    files["macro.js"] = "require('./cart.test'); require('./dist/macro')"
    files["package.json"] |= {"name": "shop", "main": "dist/index.js"}
    assert commands(find(files)) == [(".", f"npm exec -c 'npm run build && mocha {MOCHA_ARGUMENTS}'")]
    files["package.json"]["scripts"] |= {"build": "pnpm compile", "compile": "tsc"}
    assert commands(find(files)) == [(".", f"npm exec -c 'tsc && mocha {MOCHA_ARGUMENTS}'")]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"go.mod": ""}, "go test -v -count=1 ./..."),
        ({"Cargo.toml": ""}, "cargo test --workspace --no-fail-fast"),
        ({"pom.xml": ""}, "mvn --batch-mode --fail-at-end test"),
        ({"Makefile": "test:\n\ttrue\n"}, "make test"),
    ],
)
def test_a_project_with_no_test_yet_gets_a_command(find, files, command):
    assert commands(find(files)) == [(".", command)]


def test_each_go_module_gets_a_suite(find):
    modules = {f"{name}/{file}": "" for name in ("api", "tools", "testdata/x") for file in ("go.mod", "a_test.go")}
    found = find({"go.work": "go 1.21\r\nuse (\r\n\t./api // the server\r\n)\r\n", **modules})
    assert [(suite.folder, "GOWORK=off" in suite.env) for suite in found.runnable] == [("api", False), ("tools", True)]


def test_a_cargo_workspace_is_one_suite_and_an_excluded_crate_another(find):
    crates = {f"{name}/{file}": "#[test]" for name in ("parts", "apart") for file in ("Cargo.toml", "src/lib.rs")}
    found = find({"Cargo.toml": '[workspace]\nmembers = ["parts"]\nexclude = ["apart"]', **crates})
    assert commands(found) == [(folder, "cargo test --workspace --no-fail-fast") for folder in (".", "apart")]


def test_a_maven_build_is_one_suite_with_its_modules(find):
    pom = "<modules><module>core</module></modules><plugin><module>\n<info/></module></plugin>"
    found = find({"pom.xml": pom, "core/pom.xml": "", "core/src/test/java/CartIT.java": ""})
    assert commands(found) == [(".", "mvn --batch-mode --fail-at-end test")]
    assert gaps(found) == ["Maven's integration tests"]


def test_gradles_wrapper_is_used_only_if_it_is_whole(find, install):
    install("./gradlew")
    files = {"settings.gradle": "", "app/build.gradle": "", "app/src/test/A.kt": "", "app/src/smokeTest/B.kt": ""}
    assert [suite.argv[0] for suite in find(files).runnable] == ["gradle"]
    found = find({"gradle/wrapper/gradle-wrapper.jar": ""})
    assert [suite.argv[0] for suite in found.runnable] == ["./gradlew"] and gaps(found) == ["Gradle's smokeTest"]


@pytest.mark.parametrize(
    ("files", "gap"),
    [
        ({"spec/cart_spec.rb": ""}, "Ruby tests (spec/cart_spec.rb)"),
        ({"Shop.csproj": "Microsoft.NET.Test.Sdk"}, ".NET tests (Shop.csproj)"),
        ({"Makefile": "test:\n\t./smoke.sh\n"}, "`make test`"),
        ({"examples/a/go.mod": "", "examples/a/a_test.go": ""}, "the projects in examples/"),
        ({"svc/attest.yaml": "", "svc/go.mod": "", "svc/a_test.go": ""}, "the tests in svc/"),
        ({"web/package.json": "{"}, "web/package.json"),
    ],
)
def test_tests_that_no_suite_runs_are_named(find, files, gap):
    found = find({"go.mod": "", "a_test.go": "", **files})
    assert [suite.title for suite in found.suites] == ["go test"] and gaps(found) == [gap]


@pytest.mark.parametrize(
    ("files", "patterns"),
    [
        (
            {
                "tests/test_cart.py": f"import checks, cart\nopen('golden/a')\n{PYTEST}",
                "checks.py": "def assert_same(a, b): pass",
                "cart.py": "",
                "golden/a": "",
            },
            ["/golden/", "/tests/", "/checks.py"],
        ),
        (
            {
                "tests/test_cart.py": PYTEST,
                "shop/__init__.py": "from .test import client",
                "shop/test/__init__.py": "",
                "shop/test/client.py": "",
            },
            ["/tests/", "!/shop/test/**"],
        ),
        (
            {**package(test="mocha -r ./prepare.js 'lib/**/*.check.js'"), "prepare.js": "", "lib/a.check.js": ""},
            ["*.test.js", "/lib/**/*.check.js", "/prepare.js"],
        ),
        (
            {"go.mod": "", "a_test.go": "", "internal/testutil/same.go": ""},
            ["*_test.go", "testdata/", "/internal/testutil/*.go"],
        ),
        ({"Cargo.toml": '[[test]]\npath = "checks/all.rs"', "checks/all.rs": "#[test]"}, ["/checks/all.rs"]),
    ],
)
def test_the_patterns_take_in_helpers_and_data_but_no_source(find, files, patterns):
    assert find(files).patterns == patterns


def test_a_projects_own_text_cannot_add_to_the_contract(find):
    found = find(package(test="jest -t 'a: #b\n  - type: x' && node 'c\nclaims: {}'"))
    assert len(found.runnable) == len(found.gaps) == 1
