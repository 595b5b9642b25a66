# Builds, verifies and smoke-tests the variants of a matrix from `pinwright matrix`.
# It has the caller's permissions: signing needs `id-token: write` there.
name: Build

on:
  workflow_call:
    inputs:
      matrix:
        type: string
        required: true
      registry:
        description: The host of image_repository. Where it is given, images that pass are pushed and signed.
        type: string
        default: ""
      fresh:
        description: Run every step again, so that system packages are today's.
        type: boolean
        default: false
    secrets:
      REGISTRY_USERNAME:
        required: false
      REGISTRY_PASSWORD:
        required: false
      DOCKERHUB_USERNAME:
        required: false
      DOCKERHUB_TOKEN:
        required: false
      NGC_API_KEY:
        required: false

jobs:
  fit:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      matrix: ${{ steps.fit.outputs.matrix }}
      count: ${{ steps.fit.outputs.count }}
    steps:
      - name: Leave out what needs a larger runner
        id: fit
        env:
          MATRIX: ${{ inputs.matrix }}
        run: |
          jq -r '.include |= map(select(.needs_runner | not)) | "matrix=\(tojson)", "count=\(.include | length)"' \
            <<<"$MATRIX" >>"$GITHUB_OUTPUT"
          skipped=$(jq -r '.include[] | select(.needs_runner) | .ids | split(" ")[] | "- \(.)"' <<<"$MATRIX")
          if [[ -n $skipped ]]; then
            why="too large for GitHub's standard runners. Set runner in context.yaml to build them."
            echo "::warning title=Not built::Left out $(wc -l <<<"$skipped") of the variants as $why"
            printf '### Not built\n\nThese variants are %s\n\n%s\n' "$why" "$skipped" >>"$GITHUB_STEP_SUMMARY"
          fi

  build:
    name: ${{ matrix.ids }}
    needs: fit
    if: needs.fit.outputs.count != '0' # GitHub fails an empty matrix
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.fit.outputs.matrix) }}
    env:
      # A step's `if` cannot read secrets. A pull request from a fork has none, and pulls anonymously.
      HAS_DOCKERHUB: ${{ secrets.DOCKERHUB_TOKEN != '' }}
      HAS_NGC: ${{ secrets.NGC_API_KEY != '' }}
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
      - run: make setup
      - if: env.HAS_DOCKERHUB == 'true'
        uses: docker/login-action@v4
        with:
          username: ${{ secrets.DOCKERHUB_USERNAME }}
          password: ${{ secrets.DOCKERHUB_TOKEN }}
      - if: env.HAS_NGC == 'true'
        uses: docker/login-action@v4
        with:
          registry: nvcr.io
          username: $oauthtoken
          password: ${{ secrets.NGC_API_KEY }}
      - if: inputs.registry != ''
        uses: docker/login-action@v4
        with:
          registry: ${{ inputs.registry }}
          username: ${{ secrets.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - if: inputs.registry != ''
        uses: sigstore/cosign-installer@v4.1.2
      # The layer cache needs a builder that can export one, and the cache's address in the environment.
      - uses: docker/setup-buildx-action@v4
      - uses: crazy-max/ghaction-github-runtime@v4
      - name: Build and verify
        env:
          IDS: ${{ matrix.ids }}
          REGISTRY: ${{ inputs.registry }}
          FRESH: ${{ inputs.fresh }}
        run: |
          read -ra arguments <<<"$IDS --cache gha"
          if [[ $FRESH == true ]]; then arguments+=(--no-cache); fi
          if [[ -n $REGISTRY ]]; then arguments+=(--push --keyless); fi
          .venv/bin/pinwright build "${arguments[@]}"
