# What "fixed" means here: a test shows the bug on the old source, and passes on the new.
version: 1
task_type: bug_fix
on_conflict: latest  # a later pass of the same command answers a failure; the verdict shows the attempt
claims:
  tests-pass:
    says: The test suite passes on this source
    required:
      - TESTS
  TESTS_KEPT:
