#!/usr/bin/env bash
# The workers example. Each case has a server of its own, since some stop it.
. "$(dirname "$0")/processes.sh"

# The count of the primes below ten million is well known.
blocks=100
total='664579 primes below 10000000'

# Usage: start_server [PORT]
start_server() {
    start server nats-server --addr 127.0.0.1 --port "${1:--1}" --jetstream --store_dir store
    await_port server 'Listening for client connections'
    eventually has_logged server 'Server is ready'
}

# Usage: start_workers NAME...
start_workers() {
    local name
    for name; do
        start "$name" "$EXAMPLES/workers" --server "nats://127.0.0.1:$port" --threads 1 serve
    done
    for name; do
        eventually has_logged "$name" '^serving'
    done
}

# Usage: submit NAME BLOCKS
submit() {
    start "$1" "$EXAMPLES/workers" --server "nats://127.0.0.1:$port" submit "$2"
}

# Usage: expect_total NAME LINE
expect_total() {
    finish "$1"
    expect_line "$1.log" "^$2$"
}

is_stopped() {
    [[ $(<"/proc/${pids[$1]}/stat") == *') T '* ]]
}

# Usage: freeze_in_a_job NAME. If it succeeds the worker is stopped, and `block` is the job that it has not finished.
freeze_in_a_job() {
    kill -STOP "${pids[$1]}"
    eventually is_stopped "$1"
    block=$(tail -n 1 "$1.log" | sed -n 's/^took //p')
    [ -n "$block" ] || ! kill -CONT "${pids[$1]}"
}

# Usage: lose_a_worker_and_restart_the_server SIGNAL
lose_a_worker_and_restart_the_server() {
    start_server
    start_workers one two three
    submit batch "$blocks"
    eventually has_logged one '^finished' 3
    eventually freeze_in_a_job one
    finish one KILL || true
    finish server "$1" || true
    is_running batch || fail "the batch was over before the server stopped"
    start_server "$port"
    expect_total batch "$total"
    grep -qx "finished $block" two.log three.log || fail "nobody took over block $block"
    for name in two three; do
        eventually has_logged "$name" 'reconnected'
        expect_status 130 finish "$name" TERM
    done
}

test_local_workers_need_no_server() {
    "$EXAMPLES/workers" local "$blocks" | diff <(echo "$total") -
    "$EXAMPLES/workers" --threads 1 local 1 >out
    expect_line out "^$(seq 99999 | factor | awk 'NF == 2' | wc -l) primes below 100000$"
}

test_every_job_is_done_though_a_worker_is_killed_and_the_server_restarts() {
    lose_a_worker_and_restart_the_server INT
}

test_every_job_is_done_though_a_worker_and_the_server_are_killed() {
    lose_a_worker_and_restart_the_server KILL
}

test_a_job_that_is_done_twice_counts_once() {
    start_server
    start_workers slow
    submit batch "$blocks"
    eventually freeze_in_a_job slow
    start_workers other
    eventually has_logged other "^finished $block$"
    kill -CONT "${pids[slow]}"
    eventually has_logged slow "^finished $block$"
    expect_total batch "$total"
}

test_jobs_wait_for_workers_and_batches_stay_apart() {
    start_server
    submit small 1
    submit large 10
    eventually has_logged small '^queued'
    eventually has_logged large '^queued'
    start_workers one
    expect_total small '9592 primes below 100000'
    expect_total large '78498 primes below 1000000'
}

# Plays another program on the same server, which also overhears what the workers say of their messages.
test_a_malformed_job_is_discarded_and_a_long_one_renewed_and_given_back() {
    start_server
    start_workers one
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    start overheard cat <&3
    # shellcheck disable=SC2016 # the dollar is part of the subject
    printf '%s\r\n' 'CONNECT {}' 'SUB $JS.ACK.> 1' 'PUB primes.jobs.x 2' 1x 'PUB primes.jobs.x 6' 999999 >&3
    eventually has_logged overheard '^\+TERM'
    eventually has_logged overheard '^\+WPI'
    expect_status 130 finish one INT
    eventually has_logged overheard '^-NAK'
    expect_line one.log '^discarded a malformed message'
    grep '^took' one.log | diff <(echo 'took 999999') -
}

test_an_absent_server_and_bad_arguments_are_reported() {
    start_server
    finish server INT || true
    expect_status 1 "$EXAMPLES/workers" --server "nats://127.0.0.1:$port" submit 1 2>errors
    expect_line errors '^libnats: .*[Nn]o server available'
    expect_status 2 "$EXAMPLES/workers" local 0
    expect_status 2 "$EXAMPLES/workers" --threads 33 local 1
    expect_status 2 "$EXAMPLES/workers" local
}

run_case_with_processes "$@"
