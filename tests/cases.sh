# shellcheck shell=bash
# For test scripts. A case is a function named test_NAME; `SCRIPT NAME` runs it in an empty folder of its own.
set -euo pipefail
export LC_ALL=C

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# Usage: expect_status STATUS COMMAND...
expect_status() {
    local expected=$1 status=0
    shift
    "$@" || status=$?
    [ "$status" -eq "$expected" ] || fail "the status is $status, not $expected: $*"
}

# Usage: expect_line FILE REGEX
expect_line() {
    grep -Eq -- "$2" "$1" || fail "no line matches '$2' in: $(cat "$1")"
}

# Usage: eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        [ "$SECONDS" -lt "$deadline" ] || fail "this never held: $*"
        sleep 0.02
    done
}

run_case() {
    scratch=$(mktemp -d)
    trap 'cd / && chmod -R u+rwX "$scratch" && rm -rf "$scratch"' EXIT
    cd "$scratch"
    "test_$1" "${@:2}"
}
