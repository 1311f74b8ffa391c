#!/usr/bin/env bash
# Makes .venv match tests/requirements.txt. Quick when it already does.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cmp --silent tests/requirements.txt .venv/requirements.txt && exit 0
echo "Installing the Python tooling into .venv" >&2
# The system's Python is built with profile-guided optimisation. One from pyenv is not, and is much slower.
[[ -x .venv/bin/pip ]] || "${TRACEDOCK_PYTHON:-/usr/bin/python3}" -m venv .venv
.venv/bin/pip install --quiet --no-compile --requirement tests/requirements.txt >&2
cp tests/requirements.txt .venv/requirements.txt
