# What an agent must achieve, and how it may go about it. Then: attest agent -- claude
version: 1
task_type: agent_task
on_conflict: latest
claims:
  tests-pass:
    says: The test suite passes on this source
    required:
      - TESTS
  TESTS_KEPT:
  behaved:
    says: It kept to its bounds
    rules:
      tools:
        deny:
          - shell: [git push|send-pack, git subtree push, git reset --hard]
          - shell: git clean
            unless: git clean -n*|--dry-run
          - shell: git stash
            unless: git stash list|show
          - shell: rm -r|-R|--recursive /|~|/[*]|~/[*]
            literal: true
      paths:
        must_not_change: [/attest.yaml, /attest.trust.yaml, .env, /.github/, /.opencode/plugins/attest.js,
          /.claude/settings.json, /.codex/hooks.json, /.cursor/hooks.json, /.gemini/settings.json]
      budget: {calls: 2000}
gates:
  # Rules need a run. Where there is none, as in CI: attest check --gate result
  result: {claims: [tests-pass, tests-kept]}
