# What "done" means here. `attest check` runs each `collect` and judges the result.
version: 1
task_type: code_change
on_conflict: latest  # a later pass of the same command answers a failure; the verdict shows the attempt
claims:
  tests-pass:
    says: The test suite passes on this source
    required:
      - TESTS
  TESTS_KEPT:
