name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Test on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0 # Tests run an earlier release from the history.
      - name: Make an environment
        run: |
          python -m venv .venv
          for folder in bin Scripts; do echo "$GITHUB_WORKSPACE/.venv/$folder"; done >> "$GITHUB_PATH"
      - name: Install the package
        run: python -m pip install -e ".[dev]"
      - name: Test
        run: python -m pytest -n auto

  everything:
    name: Lint, and test with a real forge, clients and browser
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0 # Tests run an earlier release from the history.
      - name: Install micromamba
        run: |
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/mamba" --override-channels \
            --channel conda-forge micromamba
          ln -s "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin/micromamba
      - name: Run the whole check
        run: bash .ci/run
