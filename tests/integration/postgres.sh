#!/usr/bin/env bash
# The pgpool example, against the server that PGHOST and PGPORT name. Each case's sessions go by its own name.
. "$(dirname "$0")/processes.sh"

export PGAPPNAME=${1:-}

ask() {
    PGAPPNAME=observer psql --no-psqlrc --tuples-only --no-align --command "$1"
}

# Usage: sessions COLUMNS [CONDITION]
sessions() {
    ask "select $1 from pg_stat_activity where application_name = '$PGAPPNAME' and ${2:-true}"
}

has_sleepers() {
    [ "$(sessions 'count(*)' "wait_event = 'PgSleep'")" -eq "$1" ]
}

has_no_sessions() {
    [ "$(sessions 'count(*)')" -eq 0 ]
}

# Starts pgpool with its input held open, for `say`.
start_pool() {
    mkfifo input
    exec 3<>input
    start pool "$EXAMPLES/pgpool" "$@" <input 3>&-
}

say() {
    printf '%s\n' "$@" >&3
}

end_input() {
    exec 3>&-
}

# Usage: answer NUMBER. Waits for what that line has printed.
answer() {
    eventually has_logged pool "^$1: "
    sed -n "s/^$1: //p" pool.log
}

test_statements_share_a_few_connections() {
    seq 200 | sed 's/.*/select &, pg_backend_pid()/' | "$EXAMPLES/pgpool" --connections 4 >out
    cut -d '|' -f 1 out | sort -n | diff <(seq 200 | sed 's/.*/&: &/') -
    [ "$(cut -d '|' -f 2 out | sort -u | wc -l)" -eq 4 ] || fail "there were not 4 connections: $(cat out)"
}

test_a_late_statement_is_canceled_on_the_server_and_its_connection_kept() {
    start_pool --connections 1 --limit 1500
    say 'select pg_backend_pid()' 'select pg_sleep(600)' 'select pg_backend_pid()'
    [ "$(answer 2)" = 'failed: Time limit passed' ] || fail "the statement did not run out of time"
    [ "$(answer 3)" = "$(answer 1)" ] || fail "the connection was replaced"
    has_sleepers 0
}

test_a_statement_that_outlives_its_cancellation_gives_its_result() {
    echo 'do $$ begin perform pg_sleep(600); exception when query_canceled then null; end $$' |
        "$EXAMPLES/pgpool" --limit 1500 | diff <(echo '1: DO') -
}

test_a_silent_backend_costs_only_its_connection() {
    start_pool --connections 1 --limit 1500
    # It catches every cancellation, until the test ends it.
    say 'do $$ begin for i in 1..300 loop begin perform pg_sleep(0.2);'\
' exception when query_canceled then null; end; end loop; end $$' 'select 2'
    [ "$(answer 1)" = 'failed: Time limit passed' ] || fail "the statement did not run out of time"
    [ "$(answer 2)" = 2 ] || fail "the pool did not recover"
    sessions 'pg_terminate_backend(pid)' >/dev/null
}

test_a_take_that_loses_takes_nothing() {
    start_pool --connections 1 --patience 300
    say 'select pg_sleep(600)' 'select 2'
    [ "$(answer 2)" = 'failed: No connection came free' ] || fail "the second did not give up"
    eventually has_sleepers 1
    sessions 'pg_cancel_backend(pid)' >/dev/null
    answer 1 | grep -q 'canceling statement'
    say 'select 3'
    [ "$(answer 3)" = 3 ] || fail "the connection was lost"
}

test_ctrl_c_cancels_every_statement_on_the_server() {
    start_pool --connections 3 --limit 600000
    say 'select pg_sleep(600)'{,,,,}
    eventually has_sleepers 3
    expect_status 130 finish pool INT
    has_sleepers 0
    eventually has_no_sessions
}

test_lost_connections_are_replaced() {
    start_pool --connections 1
    say 'select pg_sleep(600)'
    eventually has_sleepers 1
    sessions 'pg_terminate_backend(pid)' >/dev/null
    answer 1 | grep -q '^failed: '
    say 'select 2'
    [ "$(answer 2)" = 2 ] || fail "a connection that was lost in use was not replaced"
    sessions 'pg_terminate_backend(pid, 30000)' >/dev/null
    say 'select 3'
    [ "$(answer 3)" = 3 ] || fail "a connection that was lost while idle was not replaced"
    end_input
    expect_status 1 finish pool
}

test_no_statement_inherits_the_state_of_a_failure_or_transaction() {
    printf '%s\n' 'select 1/0' begin 'savepoint inside' 'copy (select 1) to stdout' '' 'select 6, 7' >script
    expect_status 1 "$EXAMPLES/pgpool" --connections 1 <script >out
    diff - out <<'END'
1: failed: division by zero
2: BEGIN
3: failed: SAVEPOINT can only be used in transaction blocks
4: failed: COPY to or from the client is not supported
6: 6|7
END
}

test_large_statements_and_results_pass() {
    { printf "select length('%012000000d')\n" 0 && echo 'select generate_series(1, 300000)'; } >script
    "$EXAMPLES/pgpool" --connections 1 <script | cmp - <(echo '1: 12000000' && seq 300000 | sed 's/^/2: /')
}

test_failures_to_connect_are_reported() {
    for settings in password=wrong "host=$PWD" nonsense; do
        expect_status 1 "$EXAMPLES/pgpool" --database "$settings" <<<'select 1' >>out
    done
    expect_line out 'failed: .*password authentication failed'
    expect_line out 'failed: .*No such file'
    expect_line out 'failed: missing "="'
    expect_status 2 "$EXAMPLES/pgpool" --connections 0 </dev/null
}

run_case_with_processes "$@"
