#!/usr/bin/env bash
# Usage: deploy/quickstart/upload.sh FILE [--LABEL VALUE]...
# Shows and runs an upload as a lab host makes it, with curl alone. The synthetic fleet's labels
# need no percent-encoding.
set -euo pipefail

file=$1 query=wait=true
shift
while (($#)); do
    name=${1#--}
    query+="&${name//-/_}=$2"
    shift 2
done
# shellcheck disable=SC2016 # shown as it is typed
printf -v command 'curl -sS --fail-with-body -H "Authorization: Bearer $TRACEDOCK_TOKEN" -X POST -T %q \\\n    "$TRACEDOCK_URL/api/v1/uploads?%s"' \
    "$file" "$query"
echo "\$ $command"
answer=$(eval "$command") || { echo "$answer" >&2 && exit 1; }
echo "${answer:0:100} ..."
