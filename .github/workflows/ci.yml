# pinwright's own lint and tests, and each night the rehearsal. `pinwright init` leaves this file out.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "47 1 * * *"
  workflow_dispatch:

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

  # Builds every recipe on small stand-ins for the vendors' images.
  rehearse:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ${{ vars.REHEARSAL_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 350
    steps:
      - name: Free disk space
        if: runner.environment == 'github-hosted'
        run: |
          sudo rm -rf /usr/share/dotnet /usr/share/swift /usr/local/lib/android /usr/local/.ghcup \
            /opt/hostedtoolcache/CodeQL
          docker image prune --all --force
          df -h /
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo --preserve-env env "PATH=$PATH" make rehearse
