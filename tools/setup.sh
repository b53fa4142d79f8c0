# Sourced by the other scripts. It moves to the project's root, and makes sure of a compiler, Boost 1.81 or later, and b2.
# On Debian 12 it fetches what is missing. Anywhere else it says what to install.
# Debian's Boost 1.81 conflicts with its default 1.74, so it is unpacked into .deps, not installed.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
deps=$PWD/.deps
lacking=

is_debian_12() {
    command -v apt-get >/dev/null && grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release
}

# Installs those of the Debian packages that are missing. It never removes one. Elsewhere it trusts that they are there.
install_packages() {
    local package missing=() as_root=()
    is_debian_12 || return 0
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-remove --no-install-recommends "${missing[@]}" >&2
}

# unpack_packages NAME PACKAGE...: unpacks Debian packages into .deps/NAME, once. It needs no privileges.
unpack_packages() {
    local target=$deps/$1 apt=$deps/apt deb
    shift
    [[ -d $target ]] && return 0
    echo "Unpacking $* into $target" >&2
    rm -rf "$apt"
    mkdir -p "$apt/lists/partial" "$apt/cache" "$apt/root"
    local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o "APT::Sandbox::User=$(id -un)")
    (cd "$apt" && apt-get "${options[@]}" update && apt-get "${options[@]}" download "$@") >&2
    for deb in "$apt"/*.deb; do dpkg-deb -x "$deb" "$apt/root"; done
    mv "$apt/root" "$target"
    rm -rf "$apt"
}

# conda_packages NAME PACKAGE...: installs packages of conda-forge's into .deps/NAME, once. It needs micromamba.
conda_packages() {
    [[ -d $deps/$1/conda-meta ]] || micromamba create -y -q -p "$deps/$1" -c conda-forge "${@:2}" >&2
}

# need WHAT PACKAGE TEST...: if TEST fails, installs the Debian package, or else notes WHAT for stop_if_lacking.
need() {
    "${@:3}" >/dev/null 2>&1 && return 0
    if is_debian_12; then install_packages "$2"; else lacks "$1"; fi
}

lacks() {
    lacking+="  - $1"$'\n'
}

stop_if_lacking() {
    [[ -z $lacking ]] && return 0
    printf 'Please install these, and run %s again:\n%s' "$0" "$lacking" >&2
    exit 1
}

# Whether the compiler, with these options, finds a Boost that is new enough.
has_boost() {
    printf '#include <boost/version.hpp>\n#if BOOST_VERSION < 108100\n#error\n#endif\n' |
        "$compiler" "$@" -x c++ -fsyntax-only - 2>/dev/null
}

((BASH_VERSINFO[0] >= 5)) || lacks "bash 5 or later"
need "GNU coreutils, first on the PATH" coreutils bash -c 'nproc && timeout 1 realpath -e .'

# It chooses as project-config.jam does.
if is_debian_12; then command -v g++ >/dev/null || install_packages g++; fi
compiler=clang++
[[ $OSTYPE != darwin* ]] && command -v g++ >/dev/null && compiler=g++
command -v $compiler >/dev/null || lacks "a compiler for C++20: g++ 12 or later, or clang++ 14 or later"

if [[ -n ${BOOST_ROOT:-} ]] && ! has_boost -nostdinc -I "$BOOST_ROOT/include" -I "$BOOST_ROOT"; then
    echo "BOOST_ROOT ($BOOST_ROOT) does not hold Boost 1.81 or later, so it is not used." >&2
    unset BOOST_ROOT
fi
if [[ -z ${BOOST_ROOT:-} ]] && ! has_boost; then
    if is_debian_12; then
        unpack_packages boost libboost1.81-dev libboost-context1.81-dev
        export BOOST_ROOT=$deps/boost/usr
    else
        lacks "the headers of Boost 1.81 or later; set BOOST_ROOT if the compiler does not find them by itself"
    fi
fi
boost_include=${BOOST_ROOT:-/usr}
[[ -d $boost_include/include/boost ]] && boost_include+=/include

if ! b2 -v 2>/dev/null | grep -qE 'Version (4\.(9|[1-9][0-9])|[5-9]\.)'; then
    if is_debian_12; then
        unpack_packages b2 libboost1.81-tools-dev
        export PATH=$deps/b2/usr/bin:$PATH BOOST_BUILD_PATH=$deps/b2/usr/share/b2/src/kernel
    else
        lacks "b2 4.9 or later, which is often packaged as boost-build"
    fi
fi
stop_if_lacking
