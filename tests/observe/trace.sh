#!/usr/bin/env bash
# Traces the program SUBJECT.
. "$(dirname "$0")/../cases.sh"

export CML_TRACE=trace.json CML_WORKERS=1

read_trace() {
    command -v python3 >/dev/null || skip "there is no python3"
    python3 "$(dirname "$0")/read_trace.py" "${1:-trace.json}" >facts
}

test_shows_turns_and_wakes() {
    "$SUBJECT" chat
    read_trace
    expect_line facts '^track run 1, worker 0: 1$'
    expect_line facts "^thread 'server': 100[0-9]$"
    expect_line facts "^arrow 'main' 'server': 100[0-9]$"
    expect_line facts "^arrow 'server' 'main': 100[0-9]$"
}

test_has_a_track_for_each_worker() {
    CML_WORKERS=4 "$SUBJECT" chat
    read_trace
    [ "$(grep -c '^track run 1, worker [0-3]: 1$' facts)" -eq 4 ] || fail "$(cat facts)"
}

test_shows_a_wake_from_outside() {
    "$SUBJECT" idle
    read_trace
    expect_line facts "^arrow 'wake' 'main': 1$"
}

test_keeps_any_name_as_text() {
    "$SUBJECT" odd_names
    read_trace
    grep -F "thread '\"}\\\\ <b>\\n\\x01 \\xe9\\U0001f600':" facts
    expect_line facts "^thread '(\\\\u20ac){100,}':"
    expect_line facts "^thread '\\\\ufffd (\\\\ufffd){2} (\\\\ufffd){3} (\\\\ufffd){4} (\\\\ufffd){2}':"
}

test_holds_nested_overlapping_and_later_runs() {
    "$SUBJECT" several_runs idle
    read_trace
    [ "$(grep -c '^track run [1-4], worker 0: 1$' facts)" -eq 4 ] || fail "$(cat facts)"
    expect_line facts "^arrow 'main' 'server'"
}

test_replaces_an_old_file() {
    "$SUBJECT" chat
    "$SUBJECT" idle
    read_trace
    ! grep server facts || fail "the old trace is still there"
}

test_is_whole_after_a_sudden_exit() {
    "$SUBJECT" exit_midway
    read_trace
    expect_line facts "^arrow 'main' 'server'"
}

test_gives_a_child_a_file_of_its_own() {
    "$SUBJECT" parent
    read_trace
    expect_line facts "^arrow 'main' 'server'"
    read_trace trace.json.*
    expect_line facts "^thread 'main'"
}

test_is_whole_when_room_runs_out() {
    (trap '' XFSZ && ulimit -f 100 && "$SUBJECT" chat 2>errors)
    [ "$(grep -c '^libcml: the trace in trace.json stops here: ' errors)" -eq 1 ] || fail "$(cat errors)"
    read_trace
    expect_line facts "^arrow 'main' 'server'"
}

test_explains_a_file_that_cannot_be_written() {
    CML_TRACE=missing/trace.json expect_status 1 "$SUBJECT" chat 2>errors
    expect_line errors '^libcml: CML_TRACE is "missing/trace.json", which cannot be written as a file: No such file'
}

test_is_ignored_by_a_privileged_program() {
    [ -z "$SANITIZE" ] || skip "sanitizers do not work in a setgid program"
    local other_group=$(($(id -g) + 1))
    cp "$SUBJECT" "$(command -v id)" .
    ! chgrp "$other_group" subject id 2>/dev/null || chmod g+s subject id
    [ "$(./id -g)" -eq "$other_group" ] || skip "a setgid program cannot be made here"
    CML_SEED=bad ./subject chat
    [ ! -e trace.json ] || fail "it wrote a trace"
}

run_case "$@"
