#!/usr/bin/env bash
# The fetch example, against web_server.c.
. "$(dirname "$0")/processes.sh"

start_site() {
    start_web_server web
    site=http://127.0.0.1:$port
}

test_fetches_every_url() {
    start_site
    mkdir bodies
    "$EXAMPLES/fetch" --parallel 50 --into bodies "$site"/lines/{1..200} "$site"/{lines/500000,lines/0,moved} >out
    [ "$(grep -c ': status 200, ' out)" -eq 203 ] || fail "not all were reported: $(cat out)"
    for count in {1..200}; do
        seq "$count" | cmp - "bodies/$count"
    done
    seq 500000 | cmp - bodies/201
    cmp /dev/null bodies/202
    seq 3 | cmp - bodies/203
}

test_keeps_exactly_to_the_limit_on_concurrency() {
    start_site
    "$EXAMPLES/fetch" --parallel 5 "$site"/gather/5?{1..40} >out
    curl --silent "$site/peak" | diff <(echo 5) -
}

test_a_slow_url_runs_out_of_time_alone_and_is_hung_up_on() {
    start_site
    # The last URL keeps the process alive, so it is not its end that closes the first connection.
    start fetch "$EXAMPLES/fetch" --parallel 1 --limit 1500 "$site"/{hang,lines/3,gather/2}
    eventually has_logged web '^client hung up'
    curl --silent --max-time 30 "$site/gather/2"
    expect_status 1 finish fetch
    diff - fetch.log <<END
$site/hang: failed: Time limit passed
$site/lines/3: status 200, 6 bytes
$site/gather/2: status 200, 0 bytes
END
}

test_ctrl_c_stops_every_transfer() {
    start_site
    start fetch "$EXAMPLES/fetch" --parallel 4 --limit 600000 "$site"/hang?{1..10}
    eventually has_logged web '^hanging' 4
    expect_status 130 finish fetch INT
    diff <(echo 'fetch: interrupted') fetch.log
    eventually has_logged web '^client hung up' 4
    expect_status 1 has_logged web '^hanging' 5
}

test_failures_are_reported_and_stop_nothing() {
    start_web_server secure "$CERTIFICATES/self_signed.pem"
    local secure=https://127.0.0.1:$port
    start_site
    expect_status 1 "$EXAMPLES/fetch" "$site"/{absent,endless,lines/1} "$secure/" "file://$PWD/web.log" 'a b' >out
    expect_line out '/absent: status 404'
    expect_line out '/endless: failed: The body is larger than'
    expect_line out '/lines/1: status 200, 2 bytes'
    expect_line out '^https.*: failed: SSL peer certificate'
    expect_line out '^file.*: failed: Unsupported protocol'
    expect_line out '^a b: failed: URL using bad'
    expect_status 1 "$EXAMPLES/fetch" --into absent "$site/lines/1" 2>errors
    expect_line errors 'No such file'
}

test_bad_arguments_are_refused() {
    expect_status 2 "$EXAMPLES/fetch"
    for option in --parallel={0,257,x,} --limit={-1,1s,99999999999999999999} --unknown; do
        expect_status 2 "$EXAMPLES/fetch" "$option" 'a b'
    done
}

run_case_with_processes "$@"
