#!/usr/bin/env bash
# Gates a pull or merge request: sends its ancestry, judges it, asks the farm for more runs while the
# result is in doubt, and keeps one comment up to date. It exits with the gate's status.
#
# Usage: gate.sh github|gitlab [FLAG...]    in a checkout; the flags, such as --policy, go to the gate
#
#   TRACEDOCK_URL   the server, with TRACEDOCK_TOKEN of the scope `write`. Without it the script runs
#                   tracedock, which needs TRACEDOCK_DATABASE_URL
#   SYMBOLS         optional: a folder with the build's unstripped programs and libraries
#   RUNS            how many runs the farm makes of a build at first, over all scenarios and models
#   WAIT_TIMEOUT    how long to wait for those; 30m by default
#   MAX_RUNS, FARM  optional: the most runs a side that it can give, and the program that asks for more
#   COMMENT_TOKEN   optional: may write comments
#
# It writes gate.md and gate.html, and for GitLab gate.xml. It needs git, jq and curl.
# shellcheck disable=SC2317,SC2153 # it sees neither the trap, calls by a computed name, nor the settings above
set -euo pipefail
set +x # a trace would show the token

readonly wrong_usage=2 unreachable=3 inconclusive=4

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

# ---- Two ways to tracedock, each with the same functions. `judge` sets `status`, so that the job
# ends as the report that people read says, and `show FORMAT` prints that result again. ----

command_commits() { tracedock commits add ${1:+--branch "$1"}; }
command_symbols() { tracedock symbols add "$SYMBOLS"; }

command_judge() {
    status=0
    tracedock gate --wait-timeout "$patience" "${gate_flags[@]}" --format markdown --report gate.html >gate.md || status=$?
}

command_show() { tracedock gate --wait-timeout "$patience" "${gate_flags[@]}" --format "$1" || (($? == status)); }

encoded() { jq -nr --arg text "$1" '$text | @uri'; }

# call ROUTE?QUERY [CURL_FLAG...]: prints the answer. The token goes through a pipe, since anyone on
# the runner can read a command line.
call() {
    local code url=${TRACEDOCK_URL%/}/api/v1/$1${TRACEDOCK_PROJECT:+&project=$(encoded "$TRACEDOCK_PROJECT")}
    code=$(curl --silent --show-error --globoff --connect-timeout 20 --max-time 3900 --retry 5 --retry-connrefused \
        --header @<(printf 'Authorization: Bearer %s\n' "${TRACEDOCK_TOKEN:?}") --write-out '%{http_code}' \
        --dump-header "$scratch/headers" --output "$scratch/body" "${@:2}" "$url") || return "$unreachable"
    [[ $code != 200 ]] || { cat "$scratch/body"; return 0; }
    echo "gate.sh: ${1%%\?*} answered $code: $(head -c 2000 "$scratch/body")" >&2
    [[ $code != 400 ]] || return "$wrong_usage"
    return "$unreachable"
}

# Of the last answer. HTTP/2 has the names in lower case.
header() { tr -d '\r' <"$scratch/headers" | awk -v name="$1:" 'tolower($1) == name { value = $2 } END { print value }'; }

server_commits() { call "commits?${1:+branch=$(encoded "$1")}" --data-binary @- && echo; }

server_symbols() {
    local file result=0
    [[ -e $SYMBOLS ]] || return 1
    while IFS= read -rd '' file; do
        [[ $(head -c 4 "$file" | tr -d '\0') == $'\177ELF' ]] || continue
        call "symbols?name=$(encoded "${file##*/}")" --request POST --upload-file "$file" && echo || result=1
    done < <(find -H "$SYMBOLS" -type f -print0)
    return "$result"
}

# call_gate FORMAT FLAG...: the flags become parameters, and the policy the body.
call_gate() {
    local query=format=$1 body='' name value
    shift
    while (($#)); do
        case $1 in
        --wait | --calibrate) name=$1 value=true ;;
        --*=*) name=${1%%=*} value=${1#*=} ;;
        *) name=$1 value=${2?$1 needs a value} && shift ;;
        esac
        shift
        if [[ $name == --policy ]]; then
            [[ -f $value ]] || { echo "gate.sh: there is no policy $value" >&2; return "$wrong_usage"; }
            body=@$value
        else
            query+="&$(encoded "${name#--}")=$(encoded "$value")"
        fi
    done
    call "gate?$query" --data-binary "$body"
}

# The server answers 200 whatever the verdict, and so does a proxy's login page.
server_judge() {
    verdict_id=''
    call_gate markdown "${gate_flags[@]}" --wait-timeout "$patience" >gate.md || { status=$? && return; }
    status=$(header tracedock-exit-status) verdict_id=$(header tracedock-verdict-id)
    if [[ $status != [0-9] ]]; then
        echo "gate.sh: the answer from $TRACEDOCK_URL is no verdict" >&2
        rm gate.md
        status=$unreachable
        return
    fi
    server_show html >gate.html || rm gate.html
}

server_show() {
    if [[ -n $verdict_id ]]; then
        call "verdicts/$verdict_id?format=$1"
    else # it was not stored
        call_gate "$1" "${gate_flags[@]}" --wait-timeout 1s
    fi
}

# ---- The job ----

# A shallow clone shows its oldest commits without their parents, so it is filled first.
send_ancestry() {
    local fetch=(git fetch --quiet --no-tags) tip=refs/remotes/origin/$target
    [[ $(git rev-parse --is-shallow-repository) == false ]] || fetch+=(--unshallow)
    "${fetch[@]}" origin "+refs/heads/$target:$tip"
    git rev-list --parents "$tip" -- | "${via}_commits" "$target"
    git rev-list --parents "$candidate" -- | "${via}_commits" ''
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
    result=$("${via}_show" json) || return
    arrived=$(jq '.baseline.runs + .candidate.runs' <<<"$result")
    (($(jq .more_runs <<<"$result") > 0 && arrived > arrived_before)) || return
    arrived_before=$arrived
    mapfile -d '' requests < <(list_requests <<<"$result")
    for ((i = 0; i < ${#requests[@]}; i += 4)); do
        ask_farm "${requests[@]:i:4}" || return
    done
}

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
    rm -rf "$scratch"
    [[ -s gate.md ]] || echo "**Not judged:** the performance gate failed on $candidate. See the job's log." >gate.md
    [[ -z ${GITHUB_STEP_SUMMARY:-} ]] || cat gate.md >>"$GITHUB_STEP_SUMMARY"
    [[ -z $token ]] || write_comment || echo "gate.sh: the comment was not written" >&2
}

host=${1:-}
[[ $host == github || $host == gitlab ]] || { echo "Usage: gate.sh github|gitlab [FLAG...]" >&2; exit 2; }
via=${TRACEDOCK_URL:+server}
via=${via:-command}
token=${COMMENT_TOKEN:-}
unset COMMENT_TOKEN # the farm's program has no use for it
"describe_$host"
gate_flags=(--baseline-branch "$target" --candidate "$candidate" --wait --runs "${RUNS:-}"
    ${MAX_RUNS:+--max-runs "$MAX_RUNS"} "${@:2}")
rm -f gate.md gate.html gate.xml
scratch=$(mktemp -d)
trap publish EXIT

: "${RUNS:?}"
send_ancestry
# They name the cause, and change no verdict.
[[ -z ${SYMBOLS:-} ]] || "${via}_symbols" || echo "gate.sh: not all symbols in $SYMBOLS were stored" >&2
patience=${WAIT_TIMEOUT:-30m}
"${via}_judge"
patience=1s # runs that have not come by now still keep the gate from passing
arrived_before=0
while ((status == inconclusive)) && [[ -n ${MAX_RUNS:-} ]] && get_more_runs; do
    "${via}_judge"
done
[[ $host != gitlab ]] || "${via}_show" junit >gate.xml || true
exit "$status"
