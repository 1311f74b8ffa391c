#!/usr/bin/env bash
# Usage: deploy/quickstart/gate.sh NAME
# Gates the synthetic fleet's last build into NAME.txt and NAME.html, and shows the first lines
# and the link to the verdict's page.
# Fails unless the gate finds a regression, since one was planted.
set -euo pipefail

gate=(gate --baseline-branch main --candidate 104 --scenario gallery-scroll)
echo "\$ tracedock ${gate[*]}"
status=0
"$TRACEDOCK_BIN" "${gate[@]}" --report "$1.html" >"$1.txt" || status=$?
awk '/^$/ && ++gaps == 2 { exit } { print }' "$1.txt"
if ((status != 1)); then
    echo "quickstart: the gate exited with $status, and missed the planted regression" >&2
    exit 1
fi
printf '\nThe whole report: %s\nWith each run and the flame graph: %s\n' "$1.txt" "$1.html"
link=$(grep -m 1 -Eo 'https?://[^ ]+/verdicts/[0-9]+' "$1.txt") || {
    echo "quickstart: the report has no link; is TRACEDOCK_PUBLIC_URL set?" >&2
    exit 1
}
printf '\nOpen the planted regression, and follow it to a run and its trace:\n\n    %s\n' "$link"
