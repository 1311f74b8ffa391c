#!/usr/bin/env bash
# Installs the programs that the deployment, hook, S3, API and hosted tests need into a cache. Quick when they
# are there. Without micromamba some are left out, and their tests skip unless they are on PATH.
set -euo pipefail
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tracedock/tools

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
    local folder=$1 packages=("${@:2}")
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is absent, so these are not installed: ${packages[*]}" >&2
    elif [[ $(cat "$folder/installed" 2>/dev/null) != "${packages[*]}" ]]; then
        echo "Installing ${packages[*]} into $folder" >&2
        rm -rf "$folder"
        micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}" >&2
        echo "${packages[*]}" >"$folder/installed"
    fi
}

from_conda_forge "$prefix" docker-compose kubernetes-helm seaweedfs
from_conda_forge "$prefix-powershell" powershell # apart, since it brings a runtime with libraries of its own

# Under root the server runs as another account, which cannot enter root's home.
if ((EUID == 0)); then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
from_conda_forge "$cache/tracedock/postgresql" postgresql=18

pins=$(dirname "${BASH_SOURCE[0]}")/requirements-schemathesis.txt
venv=${prefix%/*}/schemathesis
if ! cmp --silent "$pins" "$venv/requirements.txt"; then
    echo "Installing Schemathesis into $venv" >&2
    "${TRACEDOCK_PYTHON:-/usr/bin/python3}" -m venv --clear "$venv" # as in venv.sh
    "$venv/bin/pip" install --quiet --no-compile --no-deps --requirement "$pins" >&2
    cp "$pins" "$venv/requirements.txt"
fi

# Unpacked rather than installed, because the package would also start a Prometheus server.
if ! command -v promtool >/dev/null && [[ ! -x $prefix/bin/promtool ]]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus
    dpkg-deb --extract ./*.deb .
    install -D usr/bin/promtool "$prefix/bin/promtool"
fi
