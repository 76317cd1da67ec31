# What "released" means here. Name the artifact: attest check --subject ARTIFACT
version: 1
task_type: deployment
claims:
  built:
    says: This artifact was built from a known source
    required:
      - type: artifact_digest
        collect:
          # For an image, use `output_digest:` and --subject digest:FILE.
          run: {command: CHANGE-ME, output: CHANGE-ME}
  # If several trees give the same artifact, `builds: latest` judges the newest. Without it, all must hold.
  changed:
    says: What that source changed is on record
    about: {source_of: built, builds: latest}
    required:
      - type: git_diff
        collect:
          diff: {base: HEAD~1}  # or the tag of the last release
  tested:
    says: The test suite passes on that source
    about: {source_of: built, builds: latest}
    required:
      - TESTS
  TESTS_KEPT:
  deployed:
    says: Production serves this very artifact
    requires: [changed, tested, built]
    scope: {environment: production}
    freshness: {max_age: 1h}
    on_conflict: latest
    required:
      - type: system_state
        collect:
          # A page that gives the SHA-256 of the artifact that is running.
          http: {url: "https://CHANGE-ME/version", wait: 2m}
        expect: facts.json.sha256 == subject.sha256
  works:
    says: It works for a user
    requires: [deployed]
    scope: {environment: production}
    freshness: {max_age: 1h}
    on_conflict: latest
    required:
      - type: system_state
        collect:
          # Something that a user does. `run` can drive a browser, and `sql` can read the server's own record.
          http: {url: "https://CHANGE-ME/api/products"}
        expect: size(facts.json) > 0
gates:
  merge: {claims: [tested, tests-kept]}
  deploy: {claims: [changed, tested, built]}
