# Builds a seventh of the matrix each night, so every variant is built once a week.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
      count: ${{ steps.matrix.outputs.count }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - name: Choose the variants
        id: matrix
        run: .venv/bin/pinwright matrix --shard "$(date -u +%u)/7" --pack --github-output "$GITHUB_OUTPUT"

  build:
    needs: plan
    if: needs.plan.outputs.count != '0' # GitHub fails an empty matrix
    uses: ./.github/workflows/build.yml
    with:
      matrix: ${{ needs.plan.outputs.matrix }}
      registry: ${{ vars.REGISTRY }}
    secrets:
      REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}

  drift:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - run: .venv/bin/pinwright baseline drift
