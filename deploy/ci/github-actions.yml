# A workflow for .github/workflows/, with gate.sh copied to ci/. It needs a runner that has git, jq and curl and
# reaches the server. The farm uploads each run with `build` and `commit` set to the commit that it built, which
# for a pull request is the head of its branch.
#
# Set the variable TRACEDOCK_URL, and the secret TRACEDOCK_TOKEN to a token with the scope `write`.
name: Performance
on: pull_request

permissions:
  contents: read
  pull-requests: write

# An earlier commit's job must not overwrite the comment.
concurrency:
  group: performance-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: self-hosted
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Judge
        env:
          TRACEDOCK_URL: ${{ vars.TRACEDOCK_URL }}
          TRACEDOCK_TOKEN: ${{ secrets.TRACEDOCK_TOKEN }}
          TRACEDOCK_PROJECT: default # the token's
          SYMBOLS: "" # a folder with the build's unstripped programs and libraries, if this job has them
          COMMENT_TOKEN: ${{ github.token }}
          RUNS: "10" # that the farm makes of a build at first, over all scenarios and models
          MAX_RUNS: "12" # of a side, in one scenario on one model; remove it if the farm cannot be asked for more
          FARM: ci/run-on-farm # yours to write: see ask_farm in gate.sh
        run: bash ci/gate.sh github

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate-report
          path: gate.html
