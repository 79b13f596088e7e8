#!/usr/bin/env bash
# Checks httpd with curl, wrk and raw sockets. For a whole minute of churn:
#   EXAMPLES=$PWD/build/examples TOOLS=$PWD/build/tests/examples tests/examples/httpd.sh churn 60
. "$(dirname "$0")/servers.sh"

GET='GET / HTTP/1.1\r\nHost: test\r\n\r\n'
SLOW='GET /slow HTTP/1.1\r\nHost: test\r\n\r\n'
LAST='GET / HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n'
POST='POST /echo HTTP/1.1\r\nHost: test\r\n'

start_httpd() {
    start_server httpd "$@" 0
    url=http://127.0.0.1:$port
}

fetch() {
    curl --disable --silent --show-error --noproxy '*' --max-time 60 "$@"
}

expect_same() {
    [ "$1" = "$2" ] || fail "got '$1', not '$2'"
}

# Usage: expect_code CODE CURL_ARGUMENT...
expect_code() {
    expect_same "$(fetch --output body --dump-header head --write-out '%{http_code}' "${@:2}")" "$1"
}

still_serves_and_stops() {
    expect_code 200 "$url/"
    stop_server
}

# Sets $peer to a new connection.
connect() {
    exec {peer}<>"/dev/tcp/127.0.0.1/$port"
}

# In one write, which printf would split into lines.
send() {
    printf %b "$1" >message
    cat message >&"$peer"
}

# Usage: expect_codes CODES. Reads $peer to its end, into the file `replies`.
expect_codes() {
    timeout 60 cat <&"$peer" >replies
    exec {peer}<&-
    expect_same "$(grep -aoE 'HTTP/1\.1 [0-9]{3}' replies | cut -c 10- | xargs)" "$1"
}

# Usage: exchange REQUESTS CODES
exchange() {
    connect
    send "$1"
    expect_codes "$2"
}

read_greeting() {
    local line=
    until [ "$line" = "Hello from libcml" ]; do
        read -r -t 60 -u "$peer" line
    done
}

letters() {
    head -c "$1" /dev/zero | tr '\0' a
}

# Sends more than the buffers between the two can hold, from the background.
flood_with_echoes() {
    printf %b "${POST}Content-Length: 1000000\r\n\r\n" >request
    letters 1000000 >>request
    connect
    { for _ in {1..40}; do cat request; done && printf %b "$LAST"; } 1>&"$peer" 2>/dev/null &
}

test_keep_alive() {
    start_httpd
    fetch --write-out '%{num_connects}\n' "$url/" "$url/?query" "$url/slow" >out
    printf '%s\n' 'Hello from libcml' 1 'Hello from libcml' 0 'That took a second' 0 | diff - out
    exchange 'GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET / HTTP/1.0\r\n\r\n'"$GET" '200 200'
    stop_server
    diff /dev/null log
}

test_pipelining() {
    start_httpd
    local echo="${POST}Content-Length: 3\r\n\r\nabc" missing='GET /none HTTP/1.1\r\nHost: x\r\n\r\n'
    exchange "$SLOW$echo\r\n$missing$LAST$GET" '200 200 404 200'
    expect_same "$(grep -oE 'That took|abc|Hello' replies | xargs)" 'That took abc Hello'
    stop_server
}

test_a_request_that_comes_byte_by_byte() {
    start_httpd
    connect
    printf -v request %b 'POST /echo HTTP/1.1\r\nEmpty:\r\nHost: x\r\nConnection: close\r\nContent-Length: 3\r\n\r\nabc'
    for ((i = 0; i < ${#request}; i++)); do
        printf %s "${request:i:1}" >&"$peer"
        sleep 0.002
    done
    expect_codes 200
    expect_line replies '^abc$'
    stop_server
}

test_head() {
    start_httpd
    expect_code 200 --head "$url/"
    expect_line head '^Content-Length: 18'
    exchange "HEAD / HTTP/1.1\r\nHost: x\r\n\r\n$LAST" '200 200'
    expect_same "$(grep -c Hello replies)" 1
    stop_server
}

test_bodies() {
    start_httpd
    head -c $((1024 * 1024)) /dev/urandom >sent
    for header in 'Expect:' 'Transfer-Encoding: chunked' 'Expect: 100-continue'; do
        expect_code 200 --header "$header" --expect100-timeout 100 --data-binary @sent "$url/echo"
        cmp sent body
    done
    expect_line head '^HTTP/1.1 100 Continue'
    echo >>sent
    expect_code 413 --data-binary @sent "$url/echo"
    expect_code 413 --header 'Transfer-Encoding: chunked' --data-binary @sent "$url/echo"
    still_serves_and_stops
}

test_refusals() {
    start_httpd
    expect_code 404 "$url/slower"
    expect_code 405 --data x "$url/"
    expect_line head '^Allow: GET, HEAD'
    expect_code 405 "$url/echo"
    expect_line head '^Allow: POST'
    exchange "nonsense\r\n\r\n$GET" 400
    exchange 'GET / HTTP/1.1\r\n\r\n' 400
    exchange "${POST}Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n$GET" 400
    exchange "${POST}Transfer-Encoding: chunked\r\n\r\nzz\r\n" 400
    exchange 'GET / HTTP/2.0\r\nHost: x\r\n\r\n' 505
    still_serves_and_stops
}

test_oversized_heads() {
    start_httpd
    expect_code 200 --header "Long: $(letters 7000)" "$url/"
    expect_code 431 --header "Long: $(letters 9000)" "$url/"
    expect_code 414 "$url/$(letters 9000)"
    exchange "GET / HTTP/1.1\r\n$(printf 'A: b\\r\\n%.0s' {1..20000})\r\n" 431
    still_serves_and_stops
}

test_idle_limit() {
    start_httpd --idle 2000
    exchange '' ''
    exchange "$SLOW" 200
    # A trickle does not put the limit off.
    connect
    send 'GET / HTTP/1.1\r\nEndless: '
    while sleep 0.05 && printf a; do :; done 1>&"$peer" 2>/dev/null &
    expect_codes 408
    stop_server
}

test_a_slow_reader_gets_everything_and_holds_up_nobody() {
    start_httpd
    flood_with_echoes
    sleep 0.5
    expect_code 200 "$url/"
    expect_codes "$(yes 200 | head -n 41 | xargs)"
    expect_same "$(grep -a '^aaa' replies | tr -cd a | wc -c)" 40000000
    stop_server
}

test_a_reader_that_never_reads_is_dropped() {
    start_httpd --idle 2000
    flood_with_echoes
    eventually grep -q 'Time limit' log
    still_serves_and_stops
}

test_resets() {
    start_httpd
    for rest in "$SLOW" 'GET / HT' "${POST}Content-Length: 9\r\n\r\nhalf"; do
        connect
        send "$GET$rest"
        # Closing with the rest of the response unread makes a reset.
        read -r -t 60 -u "$peer"
        exec {peer}<&-
    done
    eventually has_connections 0
    expect_same "$(grep -cE '^httpd: 127\.0\.0\.1:[0-9]+: (Connection reset|Broken pipe)' log)" 3
    still_serves_and_stops
}

cpu_ticks() {
    awk '{ print $14 + $15 }' "/proc/$server/stat"
}

test_running_out_of_descriptors() {
    [ -z "${SANITIZE:-}" ] || skip "the sanitizers need descriptors of their own"
    start_httpd
    prlimit --pid "$server" --nofile=32
    local peers=() before
    for _ in {1..60}; do
        connect
        peers+=("$peer")
    done
    eventually grep -q '^httpd: accept: .*\(open files\|descriptors\)' log
    before=$(cpu_ticks)
    sleep 1
    [ $(($(cpu_ticks) - before)) -lt $(($(getconf CLK_TCK) / 5)) ] || fail "it spins"
    expect_same "$(wc -l <log)" 1
    # Each that leaves makes room for one that has waited.
    for peer in "${peers[@]}"; do
        send "$LAST"
        expect_codes 200
    done
    still_serves_and_stops
}

# Usage: run_wrk PATH CONNECTIONS
run_wrk() {
    wrk --threads 1 --connections "$2" --duration 3 --timeout 60 "$url$1" >report
    expect_line report '^ +[1-9][0-9]* requests in'
    ! grep -E 'Socket errors|Non-2xx' report || fail "wrk met errors"
}

test_wrk() {
    command -v wrk >/dev/null || skip "there is no wrk"
    start_httpd
    run_wrk / 100
    run_wrk /slow 200
    [ "$(awk '/requests in/ { print $1 }' report)" -gt 20 ] || fail "slow requests wait for each other: $(cat report)"
    stop_server
}

test_a_storm_of_signals() {
    start_httpd
    while [ ! -e calm ]; do kill -USR1 "$server"; done &
    local storm=$!
    eventually test -s log
    head -c 1000000 /dev/urandom >sent
    for _ in {1..10}; do
        expect_code 200 --data-binary @sent "$url/echo"
        cmp sent body
    done
    touch calm
    wait "$storm"
    expect_status 1 grep -v '^httpd: open connections: [0-9]*$' log

    connect
    send "$GET$SLOW"
    read_greeting
    while kill -TERM "$server"; do :; done 2>/dev/null &
    expect_codes 200
    expect_clean_exit
}

test_sigterm_finishes_requests_and_closes_idle_connections() {
    start_httpd --idle 600000 --grace 600000
    local peers=()
    for rest in '' 'GET / HTTP/1.1\r\nHo' "$SLOW"; do
        connect
        send "$GET$rest"
        read_greeting
        peers+=("$peer")
    done
    kill -TERM "$server"
    peer=${peers[0]}
    expect_codes ''
    peer=${peers[2]}
    expect_codes 200
    expect_line replies 'That took a second'
    eventually has_no_listener
    peer=${peers[1]}
    send 'st: test\r\n\r\n'
    expect_codes 200
    expect_line replies '^Connection: close'
    expect_clean_exit
    diff /dev/null log
}

has_no_listener() {
    ! grep -q " 0100007F:$(printf %04X "$port") 00000000:0000 0A " /proc/net/tcp
}

test_the_grace_period_ends() {
    start_httpd --idle 600000 --grace 100
    connect
    send "${GET}GET / HT"
    read_greeting
    kill -INT "$server"
    expect_clean_exit
    expect_codes ''
    expect_line log 'Canceled'
}

test_refuses_bad_arguments_and_a_port_in_use() {
    start_httpd
    for arguments in '' 65536 80x '0 0' '--idle 0 0' '--grace soon 0' '--other 0'; do
        # shellcheck disable=SC2086 # one word for each argument
        expect_status 1 "$EXAMPLES/httpd" $arguments 2>errors
        expect_line errors '^usage: '
    done
    expect_status 1 "$EXAMPLES/httpd" "$port" 2>errors
    expect_line errors 'in use'
    stop_server
}

# Usage: churn [SECONDS]
# shellcheck disable=SC2120 # the argument comes from the command line
test_churn() {
    local count=9000
    [ -z "${SANITIZE:-}" ] || count=500
    ulimit -S -n $((count + 1000)) || skip "too few descriptors are allowed"
    start_httpd --idle 600000
    local descriptors=("/proc/$server/fd/"*)
    "$TOOLS/load" "$port" "$server" "$count" "${1:-3}" | tee figures
    eventually has_connections 0
    eventually has_descriptors "${#descriptors[@]}"
    # The sanitizers hold freed memory back.
    [ -n "${SANITIZE:-}" ] || awk '{ kib[$1] = $2 } END { exit kib["peak_kib"] > 1.05 * kib["warm_kib"] }' figures ||
        fail "its memory grew"
    still_serves_and_stops
}

has_descriptors() {
    local open=("/proc/$server/fd/"*)
    [ "${#open[@]}" -eq "$1" ]
}

run_case "$@"
