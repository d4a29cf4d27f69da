name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - python: "3.11"
            command: .ci/run
          # Pythia has no wheel for this Python. pip builds one once, and the cache keeps it.
          - python: "3.14"
            command: scripts/test
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: pyproject.toml
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.command == '.ci/run'
      - run: ${{ matrix.command }}
      - uses: actions/upload-artifact@v4
        if: matrix.command == '.ci/run'
        with:
          name: manual
          path: build/manual
