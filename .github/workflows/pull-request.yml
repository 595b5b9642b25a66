# Checks the project, then builds and verifies the variants that the pull request changes.
name: Pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
      count: ${{ steps.matrix.outputs.count }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # diff needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - run: .venv/bin/pinwright check
      - run: .venv/bin/pinwright lock --check
      - name: Choose the variants
        id: matrix
        run: .venv/bin/pinwright matrix --changed-since "origin/$GITHUB_BASE_REF" --pack --github-output "$GITHUB_OUTPUT"

  build:
    needs: check
    if: needs.check.outputs.count != '0' # GitHub fails an empty matrix
    uses: ./.github/workflows/build.yml
    with:
      matrix: ${{ needs.check.outputs.matrix }}
    secrets: # logins that only read: a pull request's code must not get the one that pushes
      DOCKERHUB_USERNAME: ${{ secrets.DOCKERHUB_USERNAME }}
      DOCKERHUB_TOKEN: ${{ secrets.DOCKERHUB_TOKEN }}
      NGC_API_KEY: ${{ secrets.NGC_API_KEY }}

  # The build jobs' names vary, so branch protection requires this one.
  passed:
    needs: [check, build]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - env:
          CHECK: ${{ needs.check.result }}
          BUILD: ${{ needs.build.result }}
        run: '[[ $CHECK == success && ($BUILD == success || $BUILD == skipped) ]]'
