name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  readme:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-latest, also: ""}
          - {os: windows-latest, also: ""}
          - {os: ubuntu-latest, also: "&& pip install --upgrade --pre numba llvmlite"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install '.[test]' ${{ matrix.also }}
      - run: python -m pytest -n auto
