# .gitlab-ci.yml. See ../ci.md for the keys and variables that it needs.
stages: [build, deploy, receipt]

variables:
  # Kept tests need the history, to find where the change began.
  GIT_DEPTH: "0"
  ARTIFACT: dist/shop.tar

default:
  # Runners that have attest and bubblewrap installed, and allow user namespaces.
  tags: [attest]
  before_script:
    - BASE="${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}"
    - git fetch --quiet origin "+refs/heads/$BASE:refs/remotes/origin/$BASE"
    - CONTRACT="git:refs/remotes/origin/$BASE:attest.yaml"
    - TRUST="git:refs/remotes/origin/$BASE:attest.trust.yaml"

.release:
  environment: release
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

gate:
  stage: build
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - ATTEST_DIR="$(mktemp -d)" && export ATTEST_DIR
    - attest init
    - START="$(git merge-base HEAD "refs/remotes/origin/$BASE")"
    - git diff -z --name-only --diff-filter=d "$START" HEAD -- 'approvals/*.json' | xargs -0 -r attest import --trust "$TRUST"
    - mkdir -p dist
    - attest check --isolated --gate merge --base "$START" --as gate --contract "$CONTRACT" --trust "$TRUST" --receipt dist/gate.json --format junit > dist/gate.xml
  artifacts:
    when: always
    paths: [dist/gate.json]
    reports: {junit: dist/gate.xml}

build:
  extends: .release
  stage: build
  script:
    - mkdir -p dist
    - attest collect contract --gate deploy --isolated --as release --contract "$CONTRACT" --out dist/build.items.json
  artifacts:
    when: always
    paths: [dist]

deploy:
  extends: .release
  stage: deploy
  script:
    - ATTEST_DIR="$(mktemp -d)" && export ATTEST_DIR
    - attest init
    - attest import dist/build.items.json --trust "$TRUST"
    - attest verify --dry-run --gate deploy --subject "$ARTIFACT" --contract "$CONTRACT" --trust "$TRUST"
    - env -u ATTEST_KEY_RELEASE ./deploy.sh "$ARTIFACT"
    - attest collect contract --claim deployed --claim works --subject "$ARTIFACT" --as release --contract "$CONTRACT" --out dist/deploy.items.json
  artifacts:
    when: always
    paths: [dist/deploy.items.json]

receipt:
  extends: .release
  stage: receipt
  # Also after a failure, which must reach the log. The runner keeps the log and its keys.
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  tags: [attest-log]
  variables:
    ATTEST_DIR: /var/lib/attest
  script:
    - attest import dist/*.items.json --trust "$TRUST"
    - attest verify --subject "$ARTIFACT" --as release --contract "$CONTRACT" --trust "$TRUST" --receipt receipt.json --format junit > dist/release.xml
  artifacts:
    when: always
    paths: [receipt.json]
    reports: {junit: dist/release.xml}
