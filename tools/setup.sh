# Sourced by the other scripts. It moves to the project's root, and makes sure of g++, Boost 1.81 or later, and b2.
# Debian's Boost 1.81 conflicts with its default 1.74, so it is unpacked into .deps, not installed.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
deps=$PWD/.deps

# Installs those of the Debian packages that are missing. It never removes one.
install_packages() {
    local package missing=() as_root=()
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

# Whether the compiler, with these options, finds a Boost that is new enough.
has_boost() {
    printf '#include <boost/version.hpp>\n#if BOOST_VERSION < 108100\n#error\n#endif\n' |
        g++ "$@" -x c++ -fsyntax-only - 2>/dev/null
}

command -v g++ >/dev/null || install_packages g++

if [[ -n ${BOOST_ROOT:-} ]] && ! has_boost -nostdinc -I "$BOOST_ROOT/include" -I "$BOOST_ROOT"; then
    echo "BOOST_ROOT ($BOOST_ROOT) does not hold Boost 1.81 or later, so it is not used." >&2
    unset BOOST_ROOT
fi
if [[ -z ${BOOST_ROOT:-} ]] && ! has_boost; then
    unpack_packages boost libboost1.81-dev libboost-context1.81-dev
    export BOOST_ROOT=$deps/boost/usr
fi
boost_include=${BOOST_ROOT:-/usr}
[[ -d $boost_include/include/boost ]] && boost_include+=/include

if ! b2 -v 2>/dev/null | grep -qE 'Version (4\.(9|[1-9][0-9])|[5-9]\.)'; then
    unpack_packages b2 libboost1.81-tools-dev
    export PATH=$deps/b2/usr/bin:$PATH BOOST_BUILD_PATH=$deps/b2/usr/share/b2/src/kernel
fi
