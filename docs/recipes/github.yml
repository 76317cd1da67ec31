# .github/workflows/attest.yml. See ../ci.md for the keys and variables that it needs.
name: attest
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  CONTRACT: git:refs/remotes/origin/${{ github.base_ref || 'main' }}:attest.yaml
  TRUST: git:refs/remotes/origin/${{ github.base_ref || 'main' }}:attest.trust.yaml
  ATTEST_PACKAGE: ${{ vars.ATTEST_PACKAGE }}
  ARTIFACT: dist/shop.tar

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - name: Install
        run: |
          pipx install "$ATTEST_PACKAGE"
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@v4
        # Kept tests need the history, to find where the change began.
        with: {fetch-depth: 0, persist-credentials: false}
      - name: Judge the change
        env:
          TARGET: refs/remotes/origin/${{ github.base_ref }}
          ATTEST_DIR: ${{ runner.temp }}/attest
          ATTEST_KEY_GATE: ${{ secrets.ATTEST_KEY_GATE }}
        run: |
          attest init
          START="$(git merge-base HEAD "$TARGET")"
          git diff -z --name-only --diff-filter=d "$START" HEAD -- 'approvals/*.json' |
            xargs -0 -r attest import --trust "$TRUST"
          mkdir -p dist
          attest check --isolated --gate merge --base "$START" --as gate --contract "$CONTRACT" --trust "$TRUST" \
            --receipt dist/gate.json --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: gate, path: dist/gate.json, overwrite: true}

  build:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: release
    steps:
      - name: Install
        run: |
          pipx install "$ATTEST_PACKAGE"
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - name: Build and test
        env:
          ATTEST_KEY_RELEASE: ${{ secrets.ATTEST_KEY_RELEASE }}
        run: |
          mkdir -p dist
          attest collect contract --gate deploy --isolated --as release --contract "$CONTRACT" --out dist/build.items.json
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: build, path: dist, overwrite: true}

  deploy:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    steps:
      - name: Install
        run: pipx install "$ATTEST_PACKAGE"
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {name: build, path: dist}
      - name: Stop here unless it was built and tested
        env:
          ATTEST_DIR: ${{ runner.temp }}/attest
        run: |
          attest init
          attest import dist/build.items.json --trust "$TRUST"
          attest verify --dry-run --gate deploy --subject "$ARTIFACT" --contract "$CONTRACT" --trust "$TRUST"
      - name: Deploy
        run: ./deploy.sh "$ARTIFACT"
      - name: Read production back
        env:
          ATTEST_KEY_RELEASE: ${{ secrets.ATTEST_KEY_RELEASE }}
        run: |
          attest collect contract --claim deployed --claim works --subject "$ARTIFACT" --as release \
            --contract "$CONTRACT" --out dist/deploy.items.json
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: deploy, path: dist/deploy.items.json, overwrite: true}

  receipt:
    # Also after a failure, which must reach the log. The runner keeps the log and its keys.
    if: always() && github.event_name == 'push'
    needs: [build, deploy]
    runs-on: self-hosted
    environment: release
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {pattern: "{build,deploy}", merge-multiple: true, path: dist}
      - name: Log the evidence and judge it
        env:
          ATTEST_DIR: /var/lib/attest
          ATTEST_KEY_RELEASE: ${{ secrets.ATTEST_KEY_RELEASE }}
        run: |
          attest import dist/*.items.json --trust "$TRUST"
          attest verify --subject "$ARTIFACT" --as release --contract "$CONTRACT" --trust "$TRUST" \
            --receipt receipt.json --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: receipt, path: receipt.json, overwrite: true}
