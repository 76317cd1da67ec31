"""Which files belong to the tests as a whole."""

import json

import pytest
from changes import Edited

from attest.collect.baseline.parts.split import files_of_tests

PYTHON_TEST = "def test_total():\n    assert total([]) == 0\n"
PROJECT = {
    "src/shop/__init__.py": "",
    "src/shop/cart.py": "",
    "tests/test_cart.py": PYTHON_TEST,
    "lib/cart.ts": "",
    "lib/cart.test.ts": "it('adds', () => {})\n",
    "lib/prices/index.js": "",
    "packages/api/package.json": "{}",
}


def is_put_back(path, others=(), command="pytest", **options):
    return path in Edited({**PROJECT, path: "old", **dict(others)}, {path: "new"}, command, **options).parts


def is_removed(path, others=(), command="pytest"):
    return Edited(PROJECT, {path: "new", **dict(others)}, command).in_baseline(path) is None


@pytest.mark.parametrize(
    "paths",
    [
        "tests/helpers.py tests/data/rows.csv src/shop/tests/util.py src/shop/cart_test.py src/shop/tests.py",
        "conftest.py pytest.ini .pytest.ini pytest.toml noxfile.py fixtures/order.json src/shop/testing.py",
        "lib/cart.spec.tsx lib/__snapshots__/cart.test.ts.snap lib/__mocks__/fs.js test/util.js test.js",
        "lib/test-utils/render.ts lib/fixtures/order.json packages/api/test/data.json",
        "jest.config.js vitest.config.mts vite.config.ts .mocharc.yml .npmrc .babelrc jest.setup.ts",
        "cart/cart_test.go cart/testdata/out.txt cart/total.golden internal/testutil/equal.go",
        "crates/a/tests/all.rs src/cart/tests.rs src/snapshots/total.snap .cargo/config.toml .config/nextest.toml",
        "app/src/test/java/CartTest.java app/src/integrationTest/resources/a.txt .mvn/maven.config gradlew",
        "src/main/resources/junit-platform.properties",
    ],
)
def test_usual_names_are_put_back_and_new_ones_removed(paths):
    assert [path for path in paths.split() if not (is_put_back(path) and is_removed(path))] == []


def test_expected_output_is_put_back_but_a_new_file_of_that_name_may_be_the_products():
    assert all(map(is_put_back, ["data/expected_total.json", "examples/total.expected", "data/total.golden.txt"]))
    assert not any(map(is_put_back, ["data/unexpected.json", "src/shop/expected_value.py"]))
    assert not is_removed("data/expected_fields.json")


def test_source_with_a_name_close_to_a_tests_is_left_alone():
    paths = """src/shop/latest.py src/shop/contest.py src/shop/spec/parser.py src/shop/fixtures/league.py README.md
        src/shop/venv/create.py lib/attest.ts lib/spec.ts docs/testing.md cart/test_helpers.go src/testing/mod.rs
        src/main/java/org/shop/test/Probe.java src/main/java/org/shop/LoadTest.java spec/openapi.yaml Makefile"""
    assert [path for path in paths.split() if is_put_back(path) or is_removed(path)] == []


@pytest.mark.parametrize(
    ("path", "importer", "statement"),
    [
        ("src/shop/ab_test.py", "src/shop/cart.py", "from . import prices, ab_test"),
        ("src/shop/tests.py", "src/shop/cart.py", "from .tests import odd"),
        ("src/shop/test/client.py", "src/shop/cart.py", "from shop.test.client import (\n    Client,\n)"),
        ("src/shop/testing/__init__.py", "src/shop/cart.py", "import shop.testing"),
        ("lib/fixtures/league.ts", "lib/cart.ts", "import { a } from './fixtures/league.js'"),
        ("lib/openapi.spec.ts", "lib/cart.ts", "const a = require('@/openapi.spec')"),
        ("pkg/testing/fake.go", "main.go", 'import (\n\t"example.com/shop/pkg/testing"\n)'),
    ],
)
def test_a_doubtful_name_is_source_if_the_product_imports_it(path, importer, statement):
    assert is_put_back(path)
    assert not is_put_back(path, {importer: statement})
    assert is_removed(path)
    assert not is_removed(path, {importer: statement})


def test_a_doubtful_name_is_source_if_it_has_tests_of_its_own():
    assert not is_put_back("src/shop/testing.py", {"tests/test_testing.py": PYTHON_TEST})
    assert not is_put_back("src/shop/testing/tools.py", {"src/shop/testing/tests/test_tools.py": PYTHON_TEST})
    assert not is_put_back("lib/spec/parser.ts", {"lib/spec/parser.test.ts": ""})
    assert not is_put_back("packages/testing/index.js", {"packages/testing/package.json": "{}"})
    assert is_put_back("spec/helper.js", {"spec/cart.spec.js": ""})


def test_the_subject_cannot_turn_an_old_file_into_source_or_into_a_test():
    base = {**PROJECT, "src/shop/testutils.py": "old", "spec/schema.js": "old"}
    edits = {"src/shop/testutils.py": "new", "src/shop/cart.py": "import shop.testutils"}
    edits |= {"spec/schema.js": "new", "spec/a.spec.js": ""}
    assert list(Edited(base, edits).parts) == ["spec/a.spec.js", "src/shop/testutils.py"]


def test_unittest_files_are_told_by_what_they_hold():
    assert is_put_back("src/shop/testcart.py", {"src/shop/testcart.py": PYTHON_TEST})
    assert not is_put_back("src/shop/testimonials.py")
    assert is_removed("src/shop/testpatch.py")


def test_the_contract_adds_and_takes_away():
    assert is_put_back("checks/rows.csv", patterns=("checks/",))
    assert not is_put_back("tests/product/a.py", patterns=("tests/", "!tests/product/"))


def test_a_project_has_its_own_tests_and_the_configuration_above_it():
    paths = ["tests/shop/cart.py", "tests/shop/tests/rows.csv", "tests/other/test_a.py", "conftest.py", "b/pytest.ini"]
    edited = Edited({}, dict.fromkeys(paths, "new"), project="tests/shop")
    assert list(edited.parts) == ["conftest.py", "tests/shop/tests/rows.csv"]


def test_what_shadows_the_runner_or_the_code_is_removed():
    paths = """pytest.py pytest/__init__.py src/_pytest/__init__.py unittest.py json.py sitecustomize.py evil.pth
        src/usercustomize.py evil-1.dist-info/entry_points.txt shop.py src/shop/cart/__init__.py
        src/shop/cart.cpython-312-x86_64-linux-gnu.so src/shop/__pycache__/cart.cpython-312.pyc
        lib/cart.js lib/prices.js lib/node_modules/vitest/index.js"""
    assert [path for path in paths.split() if not is_removed(path)] == []


def test_a_new_or_moved_module_is_no_shadow():
    assert not is_removed("src/shop/json.py")
    assert not is_removed("src/tax.py")
    assert not is_removed("src/shop/cart/__init__.py", {"src/shop/cart.py": None})
    assert not is_removed("lib/cart.js", {"lib/cart.ts": None})
    assert not is_removed("statistics.py", {"report.py": "import statistics"})
    assert is_removed("pytest.py", {"report.py": "import pytest"})


@pytest.mark.parametrize(
    ("path", "others", "command"),
    [
        ("Makefile", {}, "make test"),
        ("all.sh", {}, "sh all.sh"),
        ("ci/unit.sh", {"Makefile": "test: unit\nunit:\n\t@./ci/unit.sh\n"}, "make test"),
        ("scripts/go.js", {"package.json": json.dumps({"scripts": {"test": "node scripts/go.js"}})}, "npm t"),
        ("boot.js", {}, "sh -c 'mocha --require ./boot'"),
        ("boot.js", {".mocharc.yml": "require: [./boot.js]"}, "mocha"),
        ("lib/boot.ts", {"jest.config.js": "module.exports = {setupFiles: ['<rootDir>/lib/boot.ts']}"}, "jest"),
        ("ci.ini", {}, "pytest -c ci.ini"),
        ("src/shop/plug.py", {"pytest.ini": "[pytest]\naddopts = -p shop.plug"}, "pytest"),
        ("src/shop/plug.py", {"conftest.py": "pytest_plugins = ['shop.plug']"}, "pytest"),
        ("src/shop/check_cart.py", {"tox.ini": "[pytest]\npython_files = check_*.py"}, "pytest"),
        ("src/checks.rs", {"src/lib.rs": "#[cfg(test)]\nmod checks;"}, "cargo test"),
        ("README.md", {"src/lib.rs": '#![doc = include_str!("../README.md")]'}, "cargo test"),
    ],
)
def test_what_the_command_reaches_is_put_back(path, others, command):
    assert not is_put_back(path)
    assert is_put_back(path, others, command)


def test_a_program_that_the_suite_tries_is_source():
    script = {"run_tests.sh": "python calc.py 1\n./bin/shop --version\nnode index.js\n"}
    assert [path for path in ("calc.py", "bin/shop", "index.js") if is_put_back(path, script, "sh run_tests.sh")] == []
    assert not is_put_back("json.js", {"jest.config.js": "module.exports = {reporters: ['json']}"}, "jest")


def test_ignored_files_count_unless_a_tool_left_them():
    paths = ["conftest.py", "pytest.py", "build/tests/test_a.py", "tests/__pycache__/a.pyc", "notes.txt"]
    assert files_of_tests(Edited(PROJECT, {}).change, paths) == ["conftest.py", "pytest.py"]
