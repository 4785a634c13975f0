#!/bin/sh
# Runs a command with the kernels that the image holds, so that a new container compiles nothing.
set -eu

# Numba compiles for the very processor at hand, and would not use the build machine's code on another model.
if [ "$(uname -m)" != x86_64 ]; then
    export NUMBA_CPU_NAME=generic
elif grep -q avx2 /proc/cpuinfo; then
    export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=
fi

# It also insists on a cache that it can write to, and the image's own files may be read-only.
export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-/tmp/kernels}"
compiled=$(dirname "$0")/../kernels
if [ -d "$compiled" ]; then
    mkdir -p "$NUMBA_CACHE_DIR"
    cp -R "$compiled/." "$NUMBA_CACHE_DIR"
fi
exec "$@"
