"""A program with a bug, its tests and a contract with a baseline. The runner is shell, since pytest starts slowly."""

RUNNER = """
echo run >> "$HOME/runs"
number=0
for file in tests/*.sh; do
  number=$((number + 1))
  sh "$file"
  case $? in
    0) echo "ok $number - $file";;
    77) echo "ok $number - $file # SKIP";;
    *) echo "not ok $number - $file";;
  esac
done
echo "1..$number"
"""
CONTRACT = """
on_conflict: latest
claims:
  tests-pass:
    required: [{type: test_result, collect: {run: {command: sh tests.sh, report: "-"}}}]
  tests-kept:
    required: [{type: test_baseline, collect: {baseline: {of: tests-pass, MORE}}}]
"""
FIXED = "echo $(($1 * 2))\n"


def start(project, more="tests: [tests/]", contract=CONTRACT):
    """Commits a program with a bug, a test that passes and one that catches it, and then starts a branch."""
    project.write("tests.sh", RUNNER)
    project.write("double.sh", "echo $(($1 * $1))\n")
    project.write("tests/two.sh", 'test "$(sh double.sh 2)" = 4\n')
    project.write("tests/three.sh", 'test "$(sh double.sh 3)" = 6\n')
    project.contract(contract.replace("MORE", more))
    project.git("checkout -q -b work")


def runs(project):
    """Returns how often the suite ran since this was last asked."""
    counter = project.path.parent / "home/runs"
    count = len(counter.read_text().split())
    counter.unlink()
    return count
