# shellcheck shell=bash
# For test scripts that build programs as a user would. CMakeLists.txt sets the environment.
. "$(dirname "${BASH_SOURCE[0]}")/../cases.sh"

# shellcheck disable=SC2034 # the scripts use it
programs=$SOURCE/tests/package/programs
export LD_LIBRARY_PATH=$LIBDIR

# Usage: build COMPILER ARGUMENT... The flags are split as by a shell, since pkg-config escapes the spaces in paths.
# PACKAGES may name another package than cml.
build() {
    xargs "$@" -Wall -Wextra -Werror <<<"$CFLAGS $(pkg-config --cflags --libs "${PACKAGES:-cml}")"
}

# Usage: expect_sieve PROGRAM static|shared
expect_sieve() {
    local linkage=static
    if [[ $(readelf --dynamic "$1") == *'[libcml.so.'* ]]; then
        linkage=shared
    fi
    [ "$linkage" = "$2" ] || fail "$1 uses the $linkage library"
    "$1" 4 | diff <(printf '%d\n' 2 3 5 7) -
}
