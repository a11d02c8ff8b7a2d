name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  stage:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, readme, libraries, cuda, card, safety, checked, wheel, benchmarks, oldest, newest]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # PyTorch's CPU build, which spares several gigabytes of CUDA libraries
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.11"}
      - uses: mamba-org/setup-micromamba@v3
      - run: bash .ci/run ${{ matrix.stage }}

  platform:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest, ubuntu-24.04-arm]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: pip install '.[test]'
      - run: python -m pytest -n auto

  numba-pre-release:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.14"}
      - run: pip install '.[test]' && pip install --upgrade --pre numba llvmlite
      - run: python -m pytest -n auto
