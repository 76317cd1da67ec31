"""JavaScript and TypeScript: a suite for each test runner that a package's `test` script comes to.

The command calls the package's own script where arguments can be added to it, so that it follows later edits. Linters
in the chain are left out, since one that fails would keep every test from running.
"""

import re
import shlex
import shutil
from collections.abc import Iterator

from msgspec import Struct

from attest.model.collectors.command import STANDARD_OUTPUT
from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import (
    ProjectFiles,
    folder_of,
    group_by_owner,
    is_inside,
    join,
    lookup,
    upwards,
)
from attest.workspace.setup.detect.javascript_files import (
    PACKAGE_MARK,
    imported_from,
    is_test_file,
    javascript_patterns,
)
from attest.workspace.setup.detect.javascript_runners import NODE, REPORT, RunnerCall, runner_call
from attest.workspace.setup.detect.scripts import Step, steps_of, unquoted
from attest.workspace.setup.detect.suite import Gap, Suite, located, missing_program, report_path

_MANIFEST = "package.json"
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
_ENTRY_SCRIPTS = ("test", "test:unit", "unit", "tests")
_SELF_CONFIGURED = (("jest",), ("vitest", "run"))
_CHECK_SCRIPT = re.compile(r"(?i)lint|format|prettier|spell|type-?check|(?:^|[:-])(?:types?|typescript|tsd|size)$")
_CHECK_COMMAND = re.compile(
    r"(?:npx )?(?:\w*lint|prettier|xo|(?:semi|ts-|neo)?standard|tsd|tstyche|biome|jshint|knip|attw|flow|size-limit)\b"
    r"|(?:vue-)?tsc\b.*--noEmit|(?:c8|nyc) (?:report|check-coverage)|(?:echo|exit|true|codecov|coveralls)\b"
)
# A command that runs the other packages' scripts. Each of those gets its own suite.
_FOR_OTHER_PACKAGES = re.compile(
    r"\b(?:turbo|lerna|nx|wsrun|workspaces?)\b"
    r"|\b(?:npm|pnpm|yarn)\b.* (?:-r|-ws?|-F|-C|--recursive|--filter|--prefix|--cwd)\b"
    r"|\bcd \S+ && (?:npm|pnpm|yarn)\b"
)
_NEEDS_OWN_COMMAND = re.compile(r"\b(?:playwright|cypress|karma|wdio)\b")
_INSTALLED = ("node_modules", ".yarn/cache")
_BUILT = ("dist", "lib", "build")


class _Package(Struct, frozen=True):
    """A folder with a package.json. `manager` is the program that runs its scripts here."""

    folder: str
    paths: list[str]
    scripts: dict[str, str]
    manager: str


def find(files: ProjectFiles) -> Iterator[Suite | Gap]:
    """Yields the suites of each package, workspace members included."""
    folders = [folder for folder in files.folders_with(_MANIFEST) if _is_package(files, folder)]
    # The runners that each package has. A package comes before those inside it.
    runners: dict[str, set[str]] = {}
    for folder, paths in group_by_owner(files.paths, folders).items():
        manifest = files.json(join(folder, _MANIFEST))
        if manifest is None:
            yield Gap(join(folder, _MANIFEST), "it is not a JSON object")
            continue
        package = _Package(folder, paths, _scripts(manifest), _manager(files, folder))
        found = list(_suites(files, package))
        runners[folder] = {suite.runner for suite in found if isinstance(suite, Suite)}
        yield from _not_run_from_above(files, package, found, runners)


def _not_run_from_above(
    files: ProjectFiles, package: _Package, found: list[Suite | Gap], runners: dict[str, set[str]]
) -> Iterator[Suite | Gap]:
    """Yields what was found in a package, less the suites that an outer package's runner takes in."""
    folder = package.folder
    above = [outer for outer in upwards(folder)[1:] if runners.get(outer)]
    if above and package.scripts.keys().isdisjoint(_ENTRY_SCRIPTS):
        return
    covered = {runner for outer in above if _runs_projects(files, outer) for runner in runners[outer]}
    yield from (suite for suite in found if isinstance(suite, Gap) or suite.runner not in covered)
    if not found and not layout.showcase_of(folder) and any(map(is_test_file, package.paths)):
        yield Gap(located("JavaScript tests", folder), f"{_MANIFEST} has no `test` script that runs them")


def _is_package(files: ProjectFiles, folder: str) -> bool:
    """False for a test's input, and for a package.json that only sets the type of the modules beside it."""
    manifest = files.json(join(folder, _MANIFEST))
    is_in_tests = layout.folder_of_tests(join(folder, _MANIFEST), ".") not in (None, folder)
    is_marker = folder != "." and manifest is not None and not {"name", "scripts"} & manifest.keys()
    return not (layout.is_data(folder) or is_in_tests or is_marker)


def _scripts(manifest: dict[str, object]) -> dict[str, str]:
    scripts = manifest.get("scripts")
    pairs = scripts.items() if isinstance(scripts, dict) else ()
    return {name: text for name, text in pairs if isinstance(text, str) and "no test specified" not in text}


def _manager(files: ProjectFiles, folder: str) -> str:
    """Returns the project's own package manager if it is installed. npm can run the others' scripts too."""
    for above in upwards(folder):
        declared = str((files.json(join(above, _MANIFEST)) or {}).get("packageManager")).partition("@")[0]
        locked = [manager for name, manager in _LOCK_FILES.items() if (files.root / above / name).is_file()]
        for manager in (declared, *locked):
            if manager in _LOCK_FILES.values():
                return manager if shutil.which(manager) else "npm"
    return "npm"


def _runs_projects(files: ProjectFiles, folder: str) -> bool:
    """True if the runner in this folder is set up to run those of the packages below it."""
    names = [path for path in files.paths if folder_of(path) == folder]
    settings = [path for path in names if re.search(r"(?:jest|vite|vitest)\.config\.|package\.json$", path)]
    has_projects = any(re.search(r"""\bprojects["']?\s*:""", files.text(path)) for path in settings)
    return has_projects or any("vitest.workspace." in path for path in names)


def _suites(files: ProjectFiles, package: _Package) -> Iterator[Suite | Gap]:
    entry = next((name for name in _ENTRY_SCRIPTS if name in package.scripts), "test")
    all_steps = list(dict.fromkeys(steps_of(package.scripts, entry)))
    steps = [step for step in all_steps if runner_call(step) or not _is_no_test(step)]
    calls = [call for call in map(runner_call, steps) if call]
    if not calls:
        yield from _without_known_runner(files, package, entry, steps)
        return
    for number, call in enumerate(calls, start=1):
        label = call.runner.name if len(calls) == 1 else f"{call.runner.name}-{number}"
        yield _runner_suite(files, package, call, _preparation(steps, call), label)
    yield from _steps_left_out(package, steps, calls)
    yield from _scripts_left_out(package, all_steps, calls)


def _without_known_runner(
    files: ProjectFiles, package: _Package, entry: str, steps: list[Step]
) -> Iterator[Suite | Gap]:
    """Yields Jest or Vitest if the package has it, since they need no arguments. Otherwise the script as it is."""
    unknown = [step for step in steps if not re.match("pre|post|build", step.callers[-1])]
    dependencies = lookup(files.json(join(package.folder, _MANIFEST)), "devDependencies")
    commands = [words for words in _SELF_CONFIGURED if lookup(dependencies, words[0])]
    call = runner_call(Step(commands[0], (entry,))) if len(commands) == 1 else None
    if call is not None and any(map(is_test_file, package.paths)):
        yield _runner_suite(files, package, call, [], call.runner.name)
        why = f"it is no known runner, so {call.runner.name} is called in its place"
        yield from (Gap(located(f"`{step.text}`", package.folder), why) for step in unknown)
    elif unknown:
        yield _suite(files, package, f"{package.manager} test", _script_command(package, entry, []), steps)


def _preparation(steps: list[Step], call: RunnerCall) -> list[Step]:
    """Returns the steps before a runner's that it may depend on, such as a build."""
    earlier = steps[: steps.index(call.step)]
    return [step for step in earlier if not runner_call(step) and not _may_be_tests(step)]


def _steps_left_out(package: _Package, steps: list[Step], calls: list[RunnerCall]) -> Iterator[Gap]:
    """Yields the steps of the `test` script that no suite runs, and that may be tests."""
    last = steps.index(calls[-1].step)
    for index, step in enumerate(steps):
        is_afterwards = index > last and not step.callers[-1].startswith("post")
        is_build = re.search(r"\b(?:build|tsc)\b", step.text) or "build" in step.callers[-1]
        if not runner_call(step) and ((is_afterwards and not is_build) or _may_be_tests(step)):
            yield Gap(located(f"`{step.text}`", package.folder), "it is part of the `test` script, and no known runner")


def _is_no_test(step: Step) -> bool:
    is_check = any(map(_CHECK_SCRIPT.search, step.callers)) or (step.is_plain and _CHECK_COMMAND.match(step.text))
    return bool(is_check or (_FOR_OTHER_PACKAGES.search(step.text) and "test" in step.text))


def _may_be_tests(step: Step) -> bool:
    has_test_name = len(step.callers) > 1 and step.callers[-1].startswith("test")
    return bool(_NEEDS_OWN_COMMAND.search(step.text) or (has_test_name and "build" not in step.callers[-1]))


def _scripts_left_out(package: _Package, steps: list[Step], calls: list[RunnerCall]) -> Iterator[Gap]:
    """Yields the scripts such as `test:e2e` that `test` does not reach."""
    reached = {name for step in steps for name in step.callers}
    commands = {call.step.text for call in calls}
    for name, text in package.scripts.items():
        is_other_kind = re.search(r"(?:^|[:-])(?:e2e|integration|acceptance|browser|functional)$", name)
        if is_other_kind and re.match("test|e2e|integration", name) and name not in reached and text not in commands:
            yield Gap(located(f"the script {name}", package.folder), "`test` does not run it")


def _runner_suite(
    files: ProjectFiles, package: _Package, call: RunnerCall, preparation: list[Step], label: str
) -> Suite:
    runner, step = call.runner, call.step
    report = report_path(package.folder, f"{label}.{runner.report_suffix}") if runner.report_suffix else STANDARD_OUTPUT
    arguments = [argument.replace(REPORT, report) for argument in runner.arguments]
    words = call.wanted_words
    if runner is NODE and "NODE_OPTIONS=" in step.text:
        words.insert(call.position + 1, "--test-reporter=tap")
    preparation = preparation or _missing_build(files, package)
    script = step.callers[-1]
    runs_as_script = (
        step.is_whole_script
        and tuple(words) == step.words
        and "--" not in words[call.position :]
        and [other.words for other in steps_of(package.scripts, script)] == [s.words for s in (*preparation, step)]
    )
    if runs_as_script:
        argv = _script_command(package, script, arguments)
    else:
        end = words.index("--", call.position) if "--" in words[call.position :] else len(words)
        words[end:end] = map(shlex.quote, arguments)
        argv = _shell_command(package, " && ".join([*(other.chainable_text for other in preparation), " ".join(words)]))
    return _suite(files, package, runner.name, argv, preparation, call, report)


def _missing_build(files: ProjectFiles, package: _Package) -> list[Step]:
    """Returns the build, if the tests load what it makes. They would otherwise pass on a build of older source."""
    if "build" not in package.scripts or not _built_folders(files, package):
        return []
    if package.manager == "npm" and re.search(r"\b(?:pnpm|yarn)\b", package.scripts["build"]):
        # npm stands in for a manager that is not installed, so the scripts that this one calls are spelled out.
        return list(steps_of(package.scripts, "build"))
    return [Step((*_manager_words(package), "run", "build"), ("build",))]


def _manager_words(package: _Package) -> tuple[str, ...]:
    # In a clean copy, pnpm could decide to install again, into the real node_modules.
    return ("pnpm", "--config.verify-deps-before-run=false") if package.manager == "pnpm" else (package.manager,)


def _script_command(package: _Package, script: str, arguments: list[str]) -> tuple[str, ...]:
    call = ["test"] if script == "test" and package.manager == "npm" else ["run", script]
    separator = ["--"] if arguments and package.manager == "npm" else []
    return (*_manager_words(package), *call, *separator, *arguments)


def _shell_command(package: _Package, text: str) -> tuple[str, ...]:
    """Returns the command that runs `text` as if it were one of the package's scripts."""
    if package.manager == "npm":
        return "npm", "exec", "-c", text
    separator = ["--"] if package.manager == "yarn" else []
    return (*_manager_words(package), "exec", *separator, "sh", "-c", text)


def _suite(
    files: ProjectFiles,
    package: _Package,
    name: str,
    argv: tuple[str, ...],
    preparation: list[Step],
    call: RunnerCall | None = None,
    report: str | None = None,
) -> Suite:
    steps = [call.step] if call else list(steps_of(package.scripts, "test"))
    arguments = [unquoted(word) for step in steps if step.is_plain for word in step.words]
    if package.manager == "yarn" and any(join(above, ".pnp.cjs") in files.ignored for above in upwards(package.folder)):
        # Plug'n'Play's map holds only for the place where it was made, so a clean copy needs one of its own.
        argv = ("sh", "-c", f"yarn install --immutable && {shlex.join(argv)}")
    return Suite(
        runner=name,
        folder=package.folder,
        argv=argv,
        report=report,
        env=call.runner.env if call else (),
        keep=_kept(files, package, builds=bool(preparation)),
        caches=("node_modules/", ".nyc_output/", *_coverage_folder(files, package)),
        patterns=tuple(javascript_patterns(files, package.folder, arguments)),
        obstacle=missing_program(package.manager) or _missing_runner(files, package, call),
    )


def _coverage_folder(files: ProjectFiles, package: _Package) -> list[str]:
    folder = join(package.folder, "coverage")
    return [] if any(is_inside(path, folder) for path in package.paths) else [f"/{folder}/"]


def _kept(files: ProjectFiles, package: _Package, *, builds: bool) -> tuple[str, ...]:
    """Returns what is installed for the package, and its built files unless the command builds them itself."""
    installed = [join(folder, name) for folder in upwards(package.folder) for name in _INSTALLED]
    kept = [path for path in installed if (files.root / path).exists() and _is_untracked(files, path)]
    return (*kept, *([] if builds else _built_folders(files, package)))


def _built_folders(files: ProjectFiles, package: _Package) -> list[str]:
    """Returns the folders such as dist/ that are no part of the tree, and from which the tests load code."""
    manifest = files.json(join(package.folder, _MANIFEST)) or {}
    entry_points = repr([manifest.get(key) for key in ("main", "exports")])
    tests = [path for path in package.paths if is_test_file(path) or layout.folder_of_tests(path, package.folder)]
    imported = imported_from(files, tests)
    folders = []
    for name in _BUILT:
        folder = join(package.folder, name)
        is_entry_point = re.search(rf"'(?:\./)?{name}[/']", entry_points)
        loads_package = package.folder in imported or f"{PACKAGE_MARK}{manifest.get('name')}" in imported
        is_loaded = any(is_inside(path, folder) for path in imported) or (is_entry_point and loads_package)
        if is_loaded and not files.inside(folder):
            folders.append(folder)
    return folders


def _is_untracked(files: ProjectFiles, path: str) -> bool:
    return path.endswith("node_modules") or path in files.ignored or f"{path}/" in files.ignored


def _missing_runner(files: ProjectFiles, package: _Package, call: RunnerCall | None) -> str | None:
    """Returns the obstacle to a suite whose packages are not installed."""
    manifests = [files.json(join(folder, _MANIFEST)) or {} for folder in upwards(package.folder)]
    if call is None:
        is_needed = any(manifest.get("devDependencies") or manifest.get("dependencies") for manifest in manifests)
        program = None
    else:
        program = unquoted(call.step.words[call.position])
        is_needed = program != "node" or call.step.words[0] in ("c8", "nyc", "cross-env")
    folders = [files.root / package.folder, *(files.root / package.folder).parents]
    is_installed = any((folder / name).exists() for folder in folders for name in ("node_modules", ".pnp.cjs"))
    if not is_needed or is_installed or (program not in (None, "node") and shutil.which(str(program))):
        return None
    return f"its packages are not installed: run `{package.manager} install`"
