#!/usr/bin/env bash
# Checks the proxy. tools/ends.c has the scenarios.
. "$(dirname "$0")/servers.sh"

# Usage: begin SCENARIO OPTION...
begin() {
    mkfifo to_ends from_ends
    "$TOOLS/ends" "$1" <to_ends >from_ends &
    ends=$!
    exec 3>to_ends
    local target
    read -r target <from_ends
    start_server proxy "${@:2}" 0 127.0.0.1 "$target"
    echo "$port" >&3
}

play() {
    begin "$@"
    wait "$ends"
    stop_server
}

test_client_ends_its_output_and_reads_on() {
    play client-first
    diff /dev/null log
}

test_target_ends_its_output_and_reads_on() {
    play target-first
    diff /dev/null log
}

test_a_full_direction_does_not_hold_up_the_other() {
    play both-ways
    diff /dev/null log
}

test_passes_on_a_clients_reset() {
    play client-resets
    expect_line log '^proxy: 127\.0\.0\.1:[0-9]+: Connection reset'
}

test_passes_on_a_targets_reset() {
    play target-resets
    expect_line log 'Connection reset'
}

test_resets_the_client_of_a_target_that_refuses() {
    play refusal
    expect_line log 'Connection refused'
}

test_resets_both_at_the_idle_limit() {
    play silence --idle 1000
    expect_line log 'Time limit'
}

test_sigterm_lets_a_transfer_finish() {
    begin stop --grace 100000
    echo "$server" >&3
    wait "$ends"
    expect_clean_exit
    diff /dev/null log
}

test_refuses_bad_arguments() {
    expect_status 1 "$EXAMPLES/proxy" 0 127.0.0.1 2>errors
    expect_status 1 "$EXAMPLES/proxy" 0 127.0.0.1 65536 2>errors
    expect_line errors '^usage: '
}

run_case "$@"
