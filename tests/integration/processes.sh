# shellcheck shell=bash
# Background processes for test scripts. Each is a child of the script, and is stopped by its id however that ends.
. "$(dirname "${BASH_SOURCE[0]}")/../cases.sh"

# Nothing here is to go through a proxy.
export no_proxy='*' NO_PROXY='*'

declare -A pids=()

# Usage: start NAME COMMAND... Its output and errors go to NAME.log.
start() {
    : >"$1.log"
    "${@:2}" >>"$1.log" 2>&1 <&0 &
    pids[$1]=$!
}

# Usage: finish NAME [SIGNAL]. Waits for its end, and gives its status.
finish() {
    local pid=${pids[$1]} status=0
    [ $# -eq 1 ] || kill "-$2" "$pid"
    wait "$pid" 2>/dev/null || status=$?
    unset "pids[$1]"
    return "$status"
}

is_running() {
    jobs -pr | grep -qx "${pids[$1]}"
}

has_ended() {
    ! is_running "$1"
}

# Usage: has_logged NAME REGEX [COUNT]
has_logged() {
    [ "$(grep -Eac -- "$2" "$1.log")" -ge "${3:-1}" ]
}

# Usage: await_port NAME REGEX. Sets port to the number that ends the matching line of the log.
await_port() {
    eventually has_logged "$1" "$2.*:[0-9]+$"
    # shellcheck disable=SC2034 # for the caller
    port=$(grep -Eam 1 -- "$2" "$1.log" | sed 's/.*://')
}

# Usage: start_web_server NAME [ARGUMENT...]
start_web_server() {
    start "$1" "$PEERS/web_server" "${@:2}"
    await_port "$1" '^listening'
}

# Usage: clean_up FOLDER STATUS SIGNAL. Stops what still runs, shows the logs after a failure, and removes the folder.
clean_up() {
    local pid
    for pid in $(jobs -p); do
        kill "-$3" "$pid" || true
        wait "$pid" || true
    done 2>/dev/null
    [ "$2" -eq 0 ] || tail -n 20 "$1"/*.log >&2 || true
    cd / && rm -rf "$1"
}

# Usage: enter_scratch SIGNAL. Goes into an empty folder, and has it cleaned up at the end.
enter_scratch() {
    scratch=$(mktemp -d)
    stopping_signal=$1
    trap 'clean_up "$scratch" $? "$stopping_signal"' EXIT
    trap 'exit 1' HUP INT TERM
    cd "$scratch" || exit
}

run_case_with_processes() {
    [ -n "${CERTIFICATES:-}" ] || fail "run these tests by make test-integration"
    enter_scratch KILL
    "test_$1"
}
