#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, as root or through sudo.
#
# Usage: deploy/install-packages.sh [GROUP...]    (default: build stack kafka)
set -euo pipefail

declare -A groups=(
    [build]="
        build-essential cmake file ninja-build pkg-config
        protobuf-c-compiler protobuf-compiler
        libarchive-dev
        libboost-dev
        libcjson-dev
        libcmocka-dev
        libcsv-dev
        libcurl4-openssl-dev
        libdw-dev
        libelf-dev
        libglib2.0-dev
        libiberty-dev
        liblzma-dev
        libmicrohttpd-dev
        libpq-dev
        libprotobuf-c-dev
        librdkafka-dev
        libssl-dev
        libxxhash-dev
        libyajl-dev
        libzstd-dev
        zlib1g-dev"
    [stack]="curl postgresql"
    [kafka]="java maven"
    [python]="python3 python3-venv protobuf-compiler"
    [test]="
        chromium
        clang
        curl
        dwz
        git
        go
        jq
        kcat
        libc6-dbg
        libgsl-dev
        lld
        llvm
        man-db
        nodejs
        openssl
        perf
        pgbouncer
        qemu-user
        rustc
        systemd
        trace-cmd
        xz-utils
        zstd"
    [fuzz]="clang libclang-rt-dev"
    [lint]="clang-format clang-tidy shellcheck"
)

installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

# Prints the package that gives Kafka its Java 17 or later, or nothing if there is one already.
java_package() {
    if [[ $(java -version 2>&1) =~ version\ \"([0-9]+) ]] && ((BASH_REMATCH[1] >= 17)); then
        return
    elif grep -qs 'VERSION_ID="22.04"' /etc/os-release; then
        echo openjdk-17-jre-headless # that Ubuntu's default is Java 11
    else
        echo default-jre-headless
    fi
}

# For `go tool pprof`, and for programs to profile.
go_package() { command -v go >/dev/null || echo golang-go; }
rustc_package() { rustc --version &>/dev/null || echo rustc; }

# Ubuntu has Chromium only as a snap, which cannot read the tests' files in /tmp.
chromium_package() {
    if command -v chromium >/dev/null || command -v google-chrome >/dev/null; then
        return
    elif grep -qs '^ID=ubuntu' /etc/os-release; then
        echo "The browser tests need Google Chrome or a Chromium that is no snap; they will skip" >&2
    else
        echo chromium
    fi
}

# Ubuntu's perf runs only on the kernel that it was packaged for.
perf_package() {
    if perf --version &>/dev/null; then
        return
    elif ! grep -qs '^ID=ubuntu' /etc/os-release; then
        echo linux-perf
    elif installed "linux-modules-$(uname -r)"; then
        echo "linux-tools-$(uname -r)"
    else
        echo "Ubuntu has no perf for this kernel; the tests that record will skip" >&2
    fi
}

(($#)) || set -- build stack kafka
missing=()
for group; do
    [[ -v groups[$group] ]] || { echo "unknown group '$group'; choose from: ${!groups[*]}" >&2; exit 2; }
    for package in ${groups[$group]}; do
        [[ ! $package =~ ^(chromium|go|java|perf|rustc)$ ]] || package=$("${package}_package")
        [[ -z $package ]] || installed "$package" || missing+=("$package")
    done
done
((${#missing[@]})) || exit 0

if ! command -v apt-get >/dev/null; then
    echo "No apt here, so nothing is installed. If a later step fails, install the equivalents of: ${missing[*]}" >&2
    exit 0
fi

as_root=()
if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "Run as root: apt-get install ${missing[*]}" >&2; exit 1; }
    as_root=(sudo)
fi
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0 -o DPkg::Lock::Timeout=300)
echo "Installing ${missing[*]}" >&2
"${apt[@]}" update >&2 || echo "Some package lists could not be updated; trying with those at hand" >&2
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
