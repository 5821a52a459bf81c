# Checks hand edits before they are merged. A green check promotes nothing: curation does that.
name: Check

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: vaultbrain-check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: Validate and audit
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0 # audit refuses a shallow clone
          persist-credentials: false

      - name: Install vaultbrain
        env:
          SOURCE: "{{install_source}}"
        run: |
          python3 -m venv "$RUNNER_TEMP/vaultbrain"
          "$RUNNER_TEMP/vaultbrain/bin/pip" install --quiet "$SOURCE"
          echo "$RUNNER_TEMP/vaultbrain/bin" >> "$GITHUB_PATH"

      - name: Validate
        run: vaultbrain validate

      - name: Audit
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        run: vaultbrain audit --since "$BASE"
