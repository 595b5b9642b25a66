# Builds, verifies and smoke-tests the variants of a matrix from `pinwright matrix`.
name: Build

on:
  workflow_call:
    inputs:
      matrix:
        type: string
        required: true
      registry:
        description: The host of image_repository. Where it is given, images that pass are pushed.
        type: string
        default: ""
    secrets:
      REGISTRY_USERNAME:
        required: false
      REGISTRY_PASSWORD:
        required: false

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.ids }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(inputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - if: inputs.registry != ''
        uses: docker/login-action@v4
        with:
          registry: ${{ inputs.registry }}
          username: ${{ secrets.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Build and verify
        env:
          IDS: ${{ matrix.ids }}
          REGISTRY: ${{ inputs.registry }}
        run: |
          read -ra ids <<<"$IDS"
          .venv/bin/pinwright build "${ids[@]}" ${REGISTRY:+--push}
