#!/usr/bin/env bash
# Looks at the program SUBJECT in gdb, with the library's SCRIPT, and in perf.
. "$(dirname "$0")/../cases.sh"

export CML_WORKERS=1
export ASAN_OPTIONS=detect_leaks=0 # the leak checker cannot work under a debugger
export DEBUGINFOD_URLS=

run_gdb() {
    gdb -nx -batch -x "$SCRIPT" "$@" >out 2>&1 || fail "gdb failed: $(cat out)"
    ! grep -E 'Backtrace stopped|Python Exception|\?\?' out || fail "$(cat out)"
}

need_gdb() {
    gdb -nx -batch -ex 'python pass' 2>/dev/null || skip "there is no gdb with Python"
    readelf --debug-dump=info "$SUBJECT" | grep -c cml_registry_add >/dev/null || skip "the library was built without -g"
}

# Usage: debug GDB_OPTION...
debug() {
    need_gdb
    run_gdb -ex 'set print thread-events off' -ex 'break breakpoint' -ex 'run parked' "$@" "$SUBJECT"
}

expect_frames() {
    local frames
    frames=$(sed -En 's/^#[0-9]+ +(0x[0-9a-f]+ in )?([a-z_]+).*/\2/p' out | xargs)
    [[ $frames =~ $1 ]] || fail "the frames do not match '$1': $(cat out)"
}

test_gdb_lists_threads() {
    debug -ex 'cml threads'
    expect_line out '^1 thread "main" is running$'
    expect_line out '^2 thread "waiter" \(spawned at .*subject\.c:[0-9]+\) waits to receive from orders$'
    expect_line out '^3 thread "cook" .* waits for a timer$'
    expect_line out '^4 thread "guest" .* waits to lock the till, held by thread "main"$'
}

test_gdb_unwinds_a_parked_thread() {
    debug -ex 'cml backtrace -full waiter'
    expect_frames ' await_order waiter cml_thread_entry$'
    expect_line out 'await_order at .*subject\.c:[0-9]+$'
    expect_line out '^ +table = 42$'
}

test_gdb_leaves_the_program_as_it_was() {
    debug -ex up -ex 'cml backtrace' -ex 'echo selected:' -ex frame -ex delete -ex continue
    expect_line out '^selected:#1 .*parked'
    expect_line out '^Success$'
}

test_gdb_reads_a_core_file() {
    [ -z "$SANITIZE" ] || skip "a sanitizer's core file is too large"
    [ "$(cat /proc/sys/kernel/core_pattern)" = core ] || skip "core files go elsewhere here"
    ulimit -c unlimited || skip "core files are not allowed here"
    need_gdb
    # Not under gdb, which may ask for the registers of an OS thread that the signal has just killed.
    ! SUBJECT_ABORTS=1 "$SUBJECT" parked || fail "the program did not abort"
    run_gdb -ex 'echo #0 marker\n' -ex 'cml backtrace 3' "$SUBJECT" core*
    expect_frames ' marker .* cook cml_thread_entry$'
}

test_gdb_ends_backtraces_at_the_start_of_a_stack() {
    debug -ex backtrace -ex continue -ex backtrace
    expect_frames '^breakpoint (parked )+run_main cml_thread_entry breakpoint branch_entry$'
}

test_perf_ends_call_chains_at_the_start_of_a_stack() {
    local record=(perf record --quiet --no-buildid-cache --event cpu-clock:u --freq 500 --call-graph dwarf
        --output perf.data)
    "${record[@]}" true 2>/dev/null || skip "perf cannot record here"
    "${record[@]}" "$SUBJECT" busy
    perf script --input perf.data --no-inline --fields ip,sym | awk -v RS= '$2 ~ /^burn/ { print $NF }' | sort -u >outermost
    printf '%s\n' branch_entry cml_thread_entry | diff - outermost
}

run_case "$@"
