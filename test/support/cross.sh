# Sourced, after tools/setup.sh, by the scripts that build for another system.

source tools/tally.sh
cross=$PWD/bin/cross
mkdir -p "$cross"
export BOOST_ROOT=${BOOST_ROOT:-/usr} # a cross-compiler does not look there

# cross_b2 NAME USING ARGUMENT...: runs b2 with the toolset that the line USING declares.
cross_b2() {
    echo "$2" >"$cross/$1.jam"
    b2 -j"$(nproc)" --user-config="$cross/$1.jam" --build-dir="$cross/$1" debug-symbols=off unity=on "${@:3}"
}

# zig_compiler TARGET: prints the path of a clang++ for that target, with libc++ 20.
zig_compiler() {
    conda_packages zig zig=0.15.2
    # It does not know -rpath-link, which b2 passes.
    printf '#!/usr/bin/env bash\nexec "%s" c++ -target %s -g0 -fno-sanitize=undefined "${@/-rpath-link/-rpath}"\n' \
        "$deps/zig/bin/zig" "$1" >"$cross/$1-c++"
    printf '#!/bin/sh\nexec "%s" ar "$@"\n' "$deps/zig/bin/zig" >"$cross/ar"
    chmod +x "$cross/$1-c++" "$cross/ar"
    echo "$cross/$1-c++"
}

# zig_b2 TARGET ARGUMENT...
zig_b2() {
    cross_b2 "$1" "using clang : 20 : $(zig_compiler "$1") : <archiver>$cross/ar <ranlib>true ;" toolset=clang-20 "${@:2}"
}
