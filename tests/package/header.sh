#!/usr/bin/env bash
# The header accepts what C accepts, expands to little, and leaves the rest of the program alone.
. "$(dirname "$0")/user.sh"

test_right_types_compile_without_a_warning() {
    for standard in c11 gnu17; do
        build "$CC" -std=$standard -O2 -Wpedantic -Wshadow -Wconversion -o right "$programs/right_types.c"
        ./right
    done
}

test_warnings_are_left_alone() {
    cat >old.c <<END
#pragma GCC diagnostic ignored "-Wincompatible-pointer-types"
#pragma GCC diagnostic ignored "-Wint-conversion"
#include <cml.h>
int main(int count, char **words) { long *first = words; char *address = count; return first && address; }
END
    build "$CC" -o old old.c
    # A macro may silence a warning about its own code, between a push and a pop.
    cat "$SOURCE"/include/cml.h* "$SOURCE"/include/cml/* >headers
    sed '/_Pragma("GCC diagnostic push")/,/_Pragma("GCC diagnostic pop")/d' headers >rest
    expect_status 1 grep -i pragma rest
    [ "$(grep -c 'diagnostic push' headers)" = "$(grep -c 'diagnostic pop' headers)" ] || fail "a push has no pop"
}

# Usage: expanded_size LANGUAGE DEPTH. Prints how many bytes so many rounds of each wrapper expand to.
expanded_size() {
    local nest='cml_chan_new(int, 0)' i
    for ((i = 0; i < $2; i++)); do
        nest="cml_own(cml_named(cml_subscribe(cml_retain($nest)), \"name\"))"
    done
    printf '#include <cml.h>\nMARK cml_release(%s)\n' "$nest" |
        "$CC" -I"$SOURCE/include" -E -P -x "$1" - | sed -n '/^MARK/,$p' | wc -c
}

test_nested_wrappers_expand_linearly() {
    local language one two
    for language in c c++; do
        one=$(expanded_size $language 1)
        [ "$one" -lt 6000 ] || fail "four wrappers expand to $one bytes of $language"
        two=$(expanded_size $language 2)
        [ "$two" -lt $((2 * one)) ] || fail "twice the wrappers expand to $two bytes of $language, from $one"
    done
}

run_case "$@"
