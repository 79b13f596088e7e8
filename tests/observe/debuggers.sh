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

# Usage: debug_scene SCENE GDB_OPTION...
# A seed keeps the monitor from ending turns, so the scene's threads stand in the same places each time.
debug_scene() {
    need_gdb
    CML_SEED=1 run_gdb -ex 'set print thread-events off' -ex 'break breakpoint' -ex "run $1" "${@:2}" \
        "$SUBJECT"
}

debug() {
    debug_scene parked "$@"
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

# Compares the headings in the output, and the frames of the subject's own functions, with standard input.
expect_stacks() {
    sed -En 's/^#[0-9]+ +([a-z_]+) at .*subject\.c:[0-9]+$/  \1/p; /^(Parked|The frames)/p' out | uniq >stacks
    diff stacks - || fail "$(cat out)"
}

test_gdb_shows_the_frames_of_parked_branches() {
    debug_scene branches -ex 'cml backtrace head waiter'
    expect_stacks <<END
  head_waiter
Parked branch 0:
  await_order
  waiter
Parked branch 2:
  serve_two_tables
Parked branch 2.0:
  cook
Parked branch 2.1:
  await_order
  waiter
END
}

test_gdb_shows_the_chooser_behind_a_parked_winner() {
    debug_scene branches -ex 'cml backtrace patron'
    expect_stacks <<END
  await_order
  waiter
  late_waiter
The frames above are branch 1 of the choice at:
  patron
END
}

expect_running_branch() {
    expect_stacks <<END
  breakpoint
The frames above are branch 0.1 of the choice at:
  inner_chooser
The frames above are branch 0 of the choice at:
  outer_chooser
Parked branch 0.0:
  cook
END
}

test_gdb_shows_the_choosers_behind_a_running_branch() {
    debug_scene branches -ex 'cml backtrace -full -current' -ex delete -ex continue
    sed -i '/^#[0-9]* *branches at /d' out # only a build without tail calls has this frame
    expect_running_branch
    expect_line out '^ +course = 7$'
    expect_line out '^Success$'
}

test_gdb_shows_the_branches_of_a_blocking_call() {
    debug_scene pooled_branches -ex 'cml backtrace -current'
    expect_line out '^2 a blocking call of thread "main" is running$'
    expect_running_branch
}

# Usage: expect_channels ARGUMENTS...
# Compares what `cml channel` prints for each argument, less addresses and places, with standard input.
expect_channels() {
    local commands=() argument
    for argument; do
        commands+=(-ex "cml channel $argument")
    done
    debug_scene channels -ex 'set print address off' -ex 'set print elements 8' -ex 'echo BEGIN\n' "${commands[@]}" \
        -ex 'echo END\n' </dev/null
    sed -E -e '1,/^BEGIN$/d; /^END$/,$d; s/ \(spawned at [^)]*\)//; s/ made at [^ ]*:[0-9]+//' \
        -e 's/( 00){3}( ..){4}\.{3}$/ .../' out >channels
    diff channels - || fail "$(cat out)"
}

test_gdb_shows_the_waiters_of_a_rendezvous_channel() {
    expect_channels hatch orders <<END
the hatch: rendezvous channel, 0 values
  thread "guest" waits to send to it: {table = 9, dish = "soup"}
orders: rendezvous channel, 0 values
  thread "waiter" waits to receive from it
END
}

test_gdb_shows_the_values_of_buffered_channels() {
    expect_channels rail bills <<END
the channel of Order: channel of capacity 3, 3 values
  [0] {table = 2, dish = "rice"}
  [1] {table = 3, dish = "stew"}
  [2] {table = 4, dish = "tart"}
  thread "latecomer" waits to send to it: {table = 9, dish = "soup"}
the channel of long: unbounded channel, closed, 3766 values
$(for i in {0..7}; do echo "  [$i] $((1234 + i))"; done)
  ... (see "set print elements")
END
}

test_gdb_shows_long_queues_whole_and_in_order() {
    debug_scene channels -ex 'set print elements unlimited' -ex 'cml channel bills' -ex 'cml channel news' \
        -ex 'cml channel late_reader'
    sed -En 's/^  \[[0-9]+\] //p' out | diff - <(seq 1234 4999 && seq 10 999 && seq 10 999)
}

test_gdb_shows_subscriptions_ivars_and_mvars() {
    expect_channels early_reader laggard alarms tip grade <<END
the subscription: subscription to news, 2 values
  [0] 998
  [1] 999
the subscription: subscription to alarms, cut off, 0 values
alarms: broadcast of capacity 4, 0 values
the ivar of double: ivar, 1 value
  [0] 2.5
the MVar of char: MVar, 1 value
  [0] 65 'A'
END
}

test_gdb_finds_the_type_of_the_values_or_prints_bytes() {
    expect_channels 'the hatch' 'the hatch as Order' '(void *)tip' <<END
the hatch: rendezvous channel, 0 values
  thread "guest" waits to send to it: bytes 09 ...
the hatch: rendezvous channel, 0 values
  thread "guest" waits to send to it: {table = 9, dish = "soup"}
the ivar of double: ivar, 1 value
  [0] 2.5
END
}

test_gdb_shows_the_objects_in_a_cxx_channel() {
    [ -z "$SANITIZE" ] || skip "the library needs a sanitizer's runtime"
    command -v c++ >/dev/null || skip "there is no C++ compiler"
    need_gdb
    c++ -std=c++17 -g -pthread -I"$INCLUDE" -x c++ - -x none "$LIBRARY" -o boxes <<END
#include <cml.hpp>
struct Dish { int price; ~Dish() {} };
void breakpoint(const cml::channel<int> &numbers, const cml::channel<Dish> &dishes) {}
int main() {
    cml::channel<int> numbers(1);
    cml::channel<Dish> dishes(1);
    if (numbers.send(5) == CML_OK && dishes.send(Dish{12}) == CML_OK)
        breakpoint(numbers, dishes);
}
END
    run_gdb -ex 'break breakpoint' -ex run -ex 'cml channel numbers' -ex 'cml channel dishes' boxes
    expect_line out '^  \[0\] 5$'
    expect_line out '^  \[0\] \{price = 12\}$'
}

test_gdb_refuses_what_is_not_a_channel() {
    expect_channels nothing 0 '&tip' 'rail as char' '' <<END
No symbol "nothing" in current context. No thread waits on an object of that name either.
0 is not a channel, an ivar or an MVar.
That is not a channel, an ivar or an MVar.
The values have 16 bytes, but char has 1.
Usage: cml channel EXPRESSION | NAME [as TYPE]
END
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
