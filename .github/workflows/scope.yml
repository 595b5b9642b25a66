# Shows what a pull request changes, and holds that against the `Scope:` line of its description.
# It stands apart from pull-request.yml so that editing the description rebuilds no image.
name: Scope

on:
  pull_request:
    types: [opened, edited, reopened, synchronize]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  diff:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # diff needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - name: Diff
        shell: bash
        env:
          # Anyone may write a description, so it reaches the shell only as a variable.
          DESCRIPTION: ${{ github.event.pull_request.body }}
        run: |
          scope=$(tr -d '\r`' <<<"$DESCRIPTION" | sed -nE 's/^[-*_ ]*scope[*_]*:(\*\*|__)?//Ip' | tr '\n' ' ')
          read -ra selectors <<<"$scope"
          expect=()
          for selector in "${selectors[@]}"; do expect+=("--expect=${selector%,}"); done
          .venv/bin/pinwright diff "origin/$GITHUB_BASE_REF" "${expect[@]}" --patch --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"
