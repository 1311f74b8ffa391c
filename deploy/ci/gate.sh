#!/usr/bin/env bash
# Gates a pull or merge request: sends its ancestry, judges it, asks the farm for more runs while the
# result is in doubt, and keeps one comment up to date. It exits with the gate's status.
#
# Usage: gate.sh github|gitlab [FLAG...]    in a checkout; the flags, such as --policy, go to the gate
#
#   RUNS            how many runs the farm makes of a build at first, over all scenarios and models
#   WAIT_TIMEOUT    how long to wait for those; 30m by default
#   MAX_RUNS, FARM  optional: the most runs a side that it can give, and the program that asks for more
#   COMMENT_TOKEN   optional: may write comments
#
# It writes gate.md and gate.html, and for GitLab gate.xml. It needs tracedock, git, jq and curl.
# shellcheck disable=SC2317,SC2153 # it sees neither the trap nor the settings above
set -euo pipefail
set +x # a trace would show the token

readonly inconclusive=4

# ---- YOUR FARM: replace this call, or set FARM to a program with these arguments. ----
# It runs the scenario that many more times, and returns once the runs are loaded (`upload --wait`).
# The scenario or model is empty if the runs name none.
ask_farm() {
    local build=$1 scenario=$2 model=$3 runs=$4
    "$FARM" "$build" "$scenario" "$model" "$runs"
}
# ---- End of your part. ----

# GITHUB_SHA is a trial merge, which the farm has not built and no branch will hold.
describe_github() {
    candidate=$(jq -er .pull_request.head.sha "$GITHUB_EVENT_PATH")
    target=$GITHUB_BASE_REF
    local issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues
    comments_url=$issues/$(jq -er .pull_request.number "$GITHUB_EVENT_PATH")/comments
    edit_url=$issues/comments
    edit_method=PATCH
}

# So is CI_COMMIT_SHA in merged-results pipelines, and only they set the source branch's commit.
describe_gitlab() {
    candidate=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
    target=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
    comments_url=$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes
    edit_url=$comments_url
    edit_method=PUT
}

# A shallow clone shows its oldest commits without their parents, so it is filled first.
send_ancestry() {
    local fetch=(git fetch --quiet --no-tags) tip=refs/remotes/origin/$target
    [[ $(git rev-parse --is-shallow-repository) == false ]] || fetch+=(--unshallow)
    "${fetch[@]}" origin "+refs/heads/$target:$tip"
    git rev-list --parents "$tip" -- | tracedock commits add --branch "$target"
    git rev-list --parents "$candidate" -- | tracedock commits add
}

gate() {
    tracedock gate --baseline-branch "$target" --candidate "$candidate" \
        --wait --runs "$RUNS" --wait-timeout "$patience" \
        ${MAX_RUNS:+--max-runs "$MAX_RUNS"} "${gate_flags[@]}" "$@"
}

# Sets `status`, so that the job ends as the report that people read says.
judge() {
    status=0
    gate --format markdown --report gate.html >gate.md || status=$?
}

# Turns the gate's JSON into ask_farm's arguments, each ended by a NUL. Each scenario and model has
# its own baseline; of several builds, the nearest is asked for.
list_requests() {
    jq -j --arg candidate "$candidate" '.baselines as $baselines | .rerun[] as $rerun
        | [$baselines[] | select(.scenario == $rerun.scenario and .model == $rerun.model) | .builds[0] // empty]
        | (unique[], $candidate)
        | (., $rerun.scenario, $rerun.model, $rerun.more_runs) | "\(.)\u0000"'
}

# Asks for the runs that the gate wants, of both sides. Fails if more runs would not help, or if the
# last request brought none.
get_more_runs() {
    local result arrived requests i
    result=$(gate --format json) || (($? == inconclusive)) || return
    arrived=$(jq '.baseline.runs + .candidate.runs' <<<"$result")
    (($(jq .more_runs <<<"$result") > 0 && arrived > arrived_before)) || return
    arrived_before=$arrived
    mapfile -d '' requests < <(list_requests <<<"$result")
    for ((i = 0; i < ${#requests[@]}; i += 4)); do
        ask_farm "${requests[@]:i:4}" || return
    done
}

# The token goes through a pipe, since anyone on the runner can read a command line.
api() {
    curl --silent --show-error --fail --globoff --max-time 60 --header 'Content-Type: application/json' \
        --header @<(printf 'Authorization: Bearer %s\n' "$token") "$@"
}

author_on_github() { echo 'github-actions[bot]'; }
author_on_gitlab() { api "$CI_API_V4_URL/user" | jq -er .username; }

# Prints the id of our comment, if there is one. Others may have pasted the marker.
find_comment() {
    local marker=$1 author page comments
    author=$("author_on_$host") || return 1
    for ((page = 1; ; page++)); do
        comments=$(api "$comments_url?per_page=100&page=$page") || return 1
        jq --arg marker "$marker" --arg author "$author" 'first(.[]
            | select((.user.login // .author.username) == $author and (.body | startswith($marker)))
            | .id)' <<<"$comments" | grep . && return 0
        (($(jq length <<<"$comments") == 100)) || return 0
    done
}

# Each project has a comment of its own.
write_comment() {
    local marker id request=(--request POST "$comments_url")
    marker=$(jq -nr '"<!-- tracedock gate: \(env.TRACEDOCK_PROJECT // "default" | @uri) -->"')
    id=$(find_comment "$marker") || return 1
    [[ -z $id ]] || request=(--request "$edit_method" "$edit_url/$id")
    jq -Rs --arg marker "$marker" '{body: "\($marker)\n\n\(.)"}' gate.md |
        api --data-binary @- --output /dev/null "${request[@]}"
}

# Also after a failure, or the comment would go on showing an earlier commit's pass.
# In a trap a bare `return` gives the status of the script, so the functions above name theirs.
publish() {
    [[ -s gate.md ]] || echo "**Not judged:** the performance gate failed on $candidate. See the job's log." >gate.md
    [[ -z ${GITHUB_STEP_SUMMARY:-} ]] || cat gate.md >>"$GITHUB_STEP_SUMMARY"
    [[ -z $token ]] || write_comment || echo "gate.sh: the comment was not written" >&2
}

host=${1:-}
[[ $host == github || $host == gitlab ]] || { echo "Usage: gate.sh github|gitlab [FLAG...]" >&2; exit 2; }
gate_flags=("${@:2}")
token=${COMMENT_TOKEN:-}
unset COMMENT_TOKEN # the farm's program has no use for it
"describe_$host"
rm -f gate.md gate.html gate.xml
trap publish EXIT

send_ancestry
patience=${WAIT_TIMEOUT:-30m}
judge
patience=1s # runs that have not come by now still keep the gate from passing
arrived_before=0
while ((status == inconclusive)) && [[ -n ${MAX_RUNS:-} ]] && get_more_runs; do
    judge
done
[[ $host != gitlab ]] || gate --format junit >gate.xml || true
exit "$status"
