#!/usr/bin/env bash
# Checks the kv server with Redis's own tools. tools/kv_clients.py has the scenarios that need exact bytes.
. "$(dirname "$0")/servers.sh"
here=$(realpath "$(dirname "$0")")

cli() {
    timeout 60 redis-cli -h 127.0.0.1 -p "$port" "$@"
}

# Usage: expect_reply REPLY ARGUMENT...
expect_reply() {
    local reply
    reply=$(cli --no-raw "${@:2}")
    [[ $reply == "$1"* ]] || fail "${*:2} returned: $reply"
}

stop_quietly() {
    stop_server
    diff /dev/null log
}

# Usage: play SCENARIO OPTION...
play() {
    start_server kv "${@:2}" 0
    timeout 120 python3 "$here/tools/kv_clients.py" "$1" "$port" "$server"
}

test_strings() {
    start_server kv 0
    expect_reply PONG ping
    expect_reply '(nil)' get k
    expect_reply OK set k 'two words'
    expect_reply '"two words"' GET k
    expect_reply '(error) ERR value is not an integer' incr k
    expect_reply '(integer) 1' incr n
    expect_reply OK set n -9223372036854775808
    expect_reply '(integer) -9223372036854775807' incr n
    expect_reply OK set n 9223372036854775807
    expect_reply '(error) ERR increment or decrement would overflow' incr n
    expect_reply '(integer) 2' del k n missing k
    expect_reply '(error) ERR wrong number of arguments' get
    expect_reply '(error) ERR unknown command' $'no\r\n+OK'
    stop_quietly
}

test_lists() {
    start_server kv 0
    expect_reply '(integer) 3' lpush l a b c
    expect_reply '"c"' lpop l
    expect_reply $'1) "l"\n2) "b"' blpop empty l 0
    expect_reply '(error) WRONGTYPE' get l
    expect_reply '(error) WRONGTYPE' incr l
    expect_reply OK set l text
    expect_reply '(error) WRONGTYPE' lpush l a
    expect_reply '(error) WRONGTYPE' blpop empty l 0
    expect_reply '(integer) 1' lpush full a
    expect_reply $'1) "full"\n2) "a"' blpop empty full l 0
    expect_reply '(error) ERR timeout' blpop empty -1
    expect_reply '(nil)' blpop empty 0.01
    expect_reply '(nil)' lpop empty
    cli info | grep -q '^keys:1\s'
    stop_quietly
}

holds_one_key() {
    cli info | grep -q '^keys:1\s'
}

test_keys_expire_though_nobody_asks_for_them() {
    start_server kv 0
    expect_reply '(error) ERR invalid expire time' set k 1 ex 0
    expect_reply '(error) ERR syntax error' set k 1 ex
    expect_reply OK set lasting 1 ex 9000000000000000
    expect_reply OK set brief 1 px 1
    expect_reply OK set k 1 EX 1
    cli incr k >/dev/null
    expect_reply '(nil)' get brief
    eventually holds_one_key
    expect_reply '"1"' get lasting
    stop_quietly
}

test_redis_benchmark_loses_no_increment() {
    start_server kv 0
    timeout 100 redis-benchmark -h 127.0.0.1 -p "$port" -e -q -c 20 -n 3200 -P 8 -t ping,set,get,incr,lpush,lpop >figures 2>&1
    expect_line figures 'LPOP: [0-9.]+ requests'
    expect_reply '"3200"' get counter:__rand_int__
    expect_reply '(nil)' lpop mylist
    stop_quietly
}

test_answers_requests_however_they_are_split() {
    play split
    stop_quietly
}

test_serves_a_client_that_writes_a_whole_pipeline_before_it_reads() {
    play pipeline
    stop_quietly
}

test_refuses_malformed_and_oversized_requests() {
    play malformed
    stop_quietly
}

test_blpop_serves_waiters_in_order() {
    CML_WORKERS=1 play waiters # so that a waiter is blocked by the time that it is not ready
    stop_quietly
}

test_blpop_loses_no_element_to_clients_that_leave_or_time_out() {
    play leavers
    stop_quietly
}

test_blpop_neither_loses_nor_repeats_the_element_of_a_killed_client() {
    play killed_waiters
    stop_quietly
}

test_subscribers_get_messages_in_order() {
    play subscribers
    stop_quietly
}

test_cuts_off_a_slow_subscriber_alone() {
    play slow_subscriber
    stop_quietly
}

test_kills_clients_whatever_they_wait_for() {
    play kill
    stop_quietly
}

test_idle_limit_spares_waiters_and_subscribers() {
    play idle --idle 1000
    stop_server
}

test_sigterm_answers_what_has_begun() {
    play drain --grace 100000
    expect_clean_exit
    diff /dev/null log
}

test_sigterm_resets_a_client_that_does_not_read() {
    play deaf_at_the_stop --grace 10
    expect_clean_exit
    diff /dev/null log
}

test_tls_names_its_clients_and_reloads() {
    "$here/../integration/certificates.sh" pki
    cp pki/wrong_name.pem server.pem
    start_server kv --tls-port 0 --certificate server.pem --client-authority pki/authority.crt 0
    local secure=(-p "${second_port:?}" --tls --cacert pki/authority.crt)
    cli "${secure[@]}" --cert pki/client.crt --key pki/client.key client list >clients
    expect_line clients ' user=client$'
    cli "${secure[@]}" set k 1 >/dev/null 2>&1 || true
    cli "${secure[@]}" --cert pki/untrusted.crt --key pki/untrusted.key set k 1 >/dev/null 2>&1 || true
    expect_reply '(nil)' get k

    echo damaged >server.pem
    kill -HUP "$server"
    eventually grep -q '^kv: server.pem: ' log
    expect_reply PONG "${secure[@]}" --cert pki/client.crt --key pki/client.key ping
    cp pki/good.pem server.pem
    kill -HUP "$server"
    eventually grep -q '^kv: reloaded' log
    timeout 60 openssl s_client -connect "127.0.0.1:$second_port" -cert pki/client.pem </dev/null >session 2>&1
    expect_line session '^subject=CN ?= ?good$'
    stop_server
}

test_refuses_bad_arguments() {
    [ -x "$EXAMPLES/kv" ] || skip "kv was not built"
    expect_status 1 "$EXAMPLES/kv" --tls-port 0 0 2>errors
    expect_line errors '^usage: '
    expect_status 1 "$EXAMPLES/kv" --tls-port 0 --certificate missing.pem 0 2>errors
    expect_line errors '^kv: missing.pem: No such file'
}

run_case "$@"
