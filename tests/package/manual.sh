#!/usr/bin/env bash
# Usage: manual.sh page PAGE, or manual.sh CASE
#
# Builds each ```c or ```cpp block of a page that holds "int main(" against the installed package, and runs it with no
# input. It must give status 0 within the limit and, where a ```text block follows it, print exactly that. The lines
# of the page's ```sh blocks that start with "openssl " are run before each program that includes <cml/tls.h>.
. "$(dirname "$0")/user.sh"

seconds=20

# Writes line_N.c or line_N.cpp for the program whose fence is on line N, and line_N.expected for its output.
extract_programs() {
    awk -v page="$1" '
        !inside && /^ *```/ {
            inside = 1; indent = index($0, "`"); language = substr($1, 4); start = NR; text = ""
            next
        }
        inside && /^ *``` *$/ {
            if (language == "text" && program)
                printf "%s", text >(program ".expected")
            program = language ~ /^c(pp)?$/ && index(text, "int main(") ? "line_" start : ""
            if (program)
                printf "#line %d \"%s\"\n%s", start + 1, page, text >(program "." language)
            inside = 0
            next
        }
        inside && language == "sh" && /^openssl / { print >"certificates.sh" }
        inside { text = text substr($0, indent) "\n"; next }
        NF { program = "" }
        END { exit inside }' "$1" || fail "$1 ends inside a block"
}

check_program() {
    local program=${1%.*} packages=cml compiler=("$CC" -std=gnu11)
    [[ $1 == *.c ]] || compiler=("$CXX" -std=c++17)
    if grep -q '<cml/tls.h>' "$1"; then
        pkg-config --exists cml-tls || skip "cml::tls was not built"
        packages=cml-tls
        sh -e certificates.sh 2>certificates.log || fail "$(cat certificates.log)"
    fi
    PACKAGES=$packages build "${compiler[@]}" -O2 -o "$program" "$1" &&
        timeout "$seconds" "./$program" </dev/null >"$program.printed" &&
        { [ ! -e "$program.expected" ] || diff -u "$program.expected" "$program.printed"; }
}

check_page() {
    local source status=0
    extract_programs "$1"
    shopt -s nullglob
    for source in line_*.c line_*.cpp; do
        if check_program "$source"; then
            echo "passed: $1, ${source%.*}"
        else
            echo "FAILED: $1, ${source%.*}" >&2
            status=1
        fi
    done
    return "$status"
}

test_page() { # CMakeLists.txt adds one test for each page
    check_page "$1"
}

# Usage: check_sample BODY OUTPUT
check_sample() (
    rm -f line_*
    # shellcheck disable=SC2016 # these are fences
    printf '```c\n#include <stdio.h>\nint main(void) { %s }\n```\n\n```text\n%s\n```\n' "$1" "$2" >sample.md
    check_page sample.md
)

test_faults_are_noticed() {
    check_sample 'puts("yes");' yes | grep passed
    expect_status 1 check_sample 'puts("yes");' no
    expect_status 1 check_sample 'puts("yes"); return 3;' yes
    expect_status 1 check_sample 'int unused; puts("yes");' yes
}

run_case "$@"
