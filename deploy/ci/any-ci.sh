#!/bin/sh
# The shortest whole gate, for any CI, with only git and curl: sends the ancestry and the symbols,
# judges HEAD, prints the report with its link, and exits with the gate's status.
#
# Usage: any-ci.sh BRANCH RUNS [ELF_FILE...]    in a full clone, with TRACEDOCK_URL and TRACEDOCK_TOKEN
#
# The farm makes RUNS runs, with `build` and `commit` set to HEAD's id. POLICY may name a policy file.
set -eu
set +x # a trace would show the token
usage="usage: any-ci.sh BRANCH RUNS [ELF_FILE...]"
branch=${1:?$usage} runs=${2:?$usage} api=${TRACEDOCK_URL:?}
: "${TRACEDOCK_TOKEN:?}"
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    printf 'any-ci.sh: %s\n' "$*" >&2
    exit 3
}

encoded() { printf %s "$1" | od -A n -v -t x1 | tr -d ' \t\n' | sed 's/../%&/g'; }

# post ROUTE CURL_FLAG...: the token goes through a pipe, since anyone can read a command line.
post() {
    route=$1
    shift
    code=$(printf 'Authorization: Bearer %s\n' "$TRACEDOCK_TOKEN" |
        curl --silent --show-error --globoff --max-time 3900 --retry 5 --retry-connrefused --header @- \
            --dump-header "$scratch/headers" --output "$scratch/body" --write-out '%{http_code}' \
            --request POST "$@" "${api%/}/api/v1/$route") || fail "no answer from $api"
    [ "$code" = 200 ] || fail "${route%%\?*} answered $code: $(cat "$scratch/body")"
}

[ "$(git rev-parse --is-shallow-repository)" = false ] || fail "a shallow clone hides parents: git fetch --unshallow"
git rev-list --parents "refs/remotes/origin/$branch" -- >"$scratch/commits"
post "commits?branch=$(encoded "$branch")" --upload-file "$scratch/commits"
git rev-list --parents HEAD -- >"$scratch/commits"
post commits --upload-file "$scratch/commits"
for file; do post "symbols?name=$(encoded "${file##*/}")" --upload-file "$file"; done

[ -z "${POLICY:-}" ] || [ -f "$POLICY" ] || fail "there is no policy $POLICY"
builds="candidate=$(git rev-parse HEAD)&baseline-branch=$(encoded "$branch")"
post "gate?$builds&runs=$runs&wait=true&wait-timeout=${WAIT_TIMEOUT:-30m}&format=text" --data-binary "${POLICY:+@$POLICY}"
cat "$scratch/body"

# The server answers 200 whatever the verdict, and so does a proxy's login page.
status=$(grep -i '^tracedock-exit-status:' "$scratch/headers" | tail -n 1 | tr -cd 0-9)
[ -n "$status" ] || fail "the answer from $api is no verdict"
exit "$status"
