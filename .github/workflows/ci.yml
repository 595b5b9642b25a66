# pinwright's own lint and tests. `pinwright init` leaves this file out.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      # As root, because it installs system packages and builds images.
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run
