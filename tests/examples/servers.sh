# shellcheck shell=bash
# For the tests of the example servers. EXAMPLES is the folder of the programs, and TOOLS that of their peers.
. "$(dirname "$0")/../cases.sh"

# Usage: start_server PROGRAM ARGUMENT... Sets $server, $port and $second_port.
# The server's errors go to the file `log`.
start_server() {
    [ -x "$EXAMPLES/$1" ] || skip "$1 was not built"
    mkfifo announcement
    "$EXAMPLES/$1" "${@:2}" >announcement 2>log &
    server=$!
    trap 'clean_up' EXIT
    local line second_line=
    # The lines come in one write, so a second line is there once the first is.
    { read -r line && { ! read -r -t 0 || read -r second_line || true; }; } <announcement ||
        fail "the server did not start: $(cat log)"
    [[ $line =~ ^listening\ on\ 127\.0\.0\.1:([1-9][0-9]*)$ ]] || fail "the server printed: $line"
    # shellcheck disable=SC2034 # for the tests
    port=${BASH_REMATCH[1]} second_port=${second_line##*:}
}

clean_up() {
    jobs -pr | xargs -r kill -KILL 2>/dev/null || true
    cd / && rm -rf "$scratch"
}

expect_clean_exit() {
    wait "$server" || fail "the server's exit status is $?: $(tail -n 40 log)"
}

stop_server() {
    kill -TERM "$server"
    expect_clean_exit
}

# Usage: has_connections COUNT
has_connections() {
    kill -USR1 "$server"
    sleep 0.01
    [[ $(tail -n 1 log) == *": open connections: $1" ]]
}
