#!/usr/bin/env bash
# Checks what the small examples print. EXAMPLES is the folder of the programs.
. "$(dirname "$0")/../cases.sh"

test_pingpong() {
    "$EXAMPLES/pingpong" >out
    expect_line out '^1000000 round trips, [0-9]+ ns each$'
}

test_sieve() {
    "$EXAMPLES/sieve" 303 >out
    seq 2 2000 | factor | awk 'NF == 2 { print $2 }' | diff - out
    "$EXAMPLES/sieve" | diff <(head -n 25 out) -
    "$EXAMPLES/sieve" 0 | diff /dev/null -
}

test_sieve_refuses_a_bad_count() {
    for count in '' -1 ten 10x 99999999999999999999; do
        expect_status 1 "$EXAMPLES/sieve" "$count" 2>errors
        expect_line errors '^usage: '
    done
}

test_lock_server() {
    "$EXAMPLES/lock_server" >out
    diff - out <<'END'
gave up on a held lock after 10 ms
8 clients printed 8000 pages
8001 requests were granted and 8001 withdrawn
END
}

test_lock_order() {
    expect_status 1 "$EXAMPLES/lock_order" >out 2>found
    printf '%s\n' 'a plain run: Success' 'exploring: Deadlock' | diff - out
    for account in cash savings taxes; do
        expect_line found "teller.* waits to lock $account, held by thread .teller"
    done
    expect_status 1 env "$(grep -o 'CML_SEED=[0-9]*' found)" "$EXAMPLES/lock_order" 2>replayed
    diff found replayed
    "$EXAMPLES/lock_order" fixed
}

test_pthread_queue() {
    "$EXAMPLES/pthread_queue" >out
    diff - out <<END
received 1000000 numbers, whose sum is $((4 * 250000 * 250001 / 2))
nothing more came within 50 ms
END
}

# The two sides print in either order.
test_timed_request() {
    "$EXAMPLES/timed_request" >out
    sort -s -k 1,1 out >by_side
    diff - by_side <<'END'
client: asks for the square of 12 within 10000 ms
client: got 144
client: asks for the square of 40000 within 200 ms
client: gave up on 40000
client: asks for the square of 7 within 10000 ms
client: got 49
server: heard the nack, and stopped working on 40000
END
}

test_deadlock() {
    "$EXAMPLES/deadlock" >out
    expect_line out 'buyer.*the channel of int made at .*deadlock\.c:[0-9]+'
    expect_line out 'seller.*the channel of int made at .*deadlock\.c:[0-9]+'
}

# A replica that is not told to stop would keep the program for ten minutes.
test_hedged_closes_the_losers_connections() {
    "$EXAMPLES/hedged" 600000 broken 600000 600000 600000 0 >out
    expect_line out '^client: after [0-9]+ ms, replica 6 said pong$'
    expect_line out 'saw its connection close'
    diff <(grep 'needs 600000' out | cut -d : -f 1 | sort) <(grep 'saw its connection close' out | cut -d : -f 1 | sort)
}

test_hedged_waits_for_the_last_that_can_answer() {
    "$EXAMPLES/hedged" 400 broken broken >out
    expect_line out 'replica 1 said pong$'
}

test_hedged_fails_once_every_replica_has() {
    expect_status 1 "$EXAMPLES/hedged" broken broken >out 2>errors
    [ "$(grep -c 'is broken' out)" -eq 2 ] || fail "not both were asked: $(cat out)"
    expect_line errors '^hedged: No data'
    expect_status 1 "$EXAMPLES/hedged" soon 2>errors
    expect_line errors '^usage: '
}

# SIGTERM stands for Ctrl-C, since the shell makes its background jobs ignore SIGINT.
test_a_second_signal_ends_a_commands_clean_up() {
    # shellcheck disable=SC2016 # the inner shell expands these
    timeout --foreground --signal=KILL 30 sh -c 'echo $$ >pid && exec "$0"' "$TOOLS/slow_clean_up" >out &
    eventually grep -qs working out
    kill -TERM "$(cat pid)"
    eventually grep -q 'cleaning up' out
    kill -TERM "$(cat pid)"
    expect_status 143 wait $!
}

run_case "$@"
