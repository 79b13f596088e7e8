#!/usr/bin/env bash
# cml::tls against openssl s_server, openssl s_client and curl, and as an installed package.
. "$(dirname "$0")/processes.sh"

here=$(realpath "$(dirname "$0")")
authority=${CERTIFICATES:-}/authority.crt

# Usage: start_s_server CERTIFICATE [OPTION...]. It serves the files of the current folder.
start_s_server() {
    start s_server openssl s_server -accept 127.0.0.1:0 -WWW -cert "$CERTIFICATES/$1.pem" "${@:2}"
    await_port s_server '^ACCEPT'
}

# Usage: expect_body FILE COUNT. What follows the HTTP header is the numbers up to the count.
expect_body() {
    sed '1,/^\r$/d' "$1" | cmp - <(seq "$2")
}

# Usage: expect_refusal CERTIFICATE WORDS
expect_refusal() {
    start_s_server "$1"
    expect_status 1 "$PEERS/tls_client" localhost "$port" / "$authority" 2>errors
    expect_line errors "^$2$"
    eventually has_logged s_server 'alert'
}

# Usage: s_client PATH [OPTION...]
s_client() {
    printf 'GET %s HTTP/1.0\r\n\r\n' "$1" |
        openssl s_client -quiet -connect "127.0.0.1:$port" -CAfile "$authority" -verify_return_error "${@:2}"
}

has_peak() {
    s_client /peak 2>errors | grep -x "$1" >/dev/null
}

test_client_reads_from_s_server() {
    seq 300000 >numbers
    for version in -tls1_2 -tls1_3; do
        start_s_server good "$version"
        "$PEERS/tls_client" localhost "$port" /numbers "$authority" >out
        expect_body out 300000
        finish s_server KILL || true
    done
}

test_client_sends_the_name_but_not_an_address() {
    seq 3 >numbers
    start_s_server wrong_name -servername localhost -cert2 "$CERTIFICATES/good.crt" -key2 "$CERTIFICATES/good.key"
    "$PEERS/tls_client" localhost "$port" /numbers "$authority" >out
    expect_body out 3
    expect_status 1 "$PEERS/tls_client" 127.0.0.1 "$port" /numbers "$authority" 2>errors
    expect_line errors 'for another name'
}

test_client_trusts_only_the_system_by_default() {
    seq 3 >numbers
    start_s_server good
    expect_status 1 "$PEERS/tls_client" localhost "$port" /numbers 2>errors
    expect_line errors 'not from a trusted authority'
    SSL_CERT_FILE=$authority "$PEERS/tls_client" localhost "$port" /numbers >out
    expect_body out 3
}

test_client_refuses_an_expired_certificate() {
    expect_refusal expired 'Certificate has expired'
}

test_client_refuses_a_self_signed_certificate() {
    expect_refusal self_signed 'Certificate is self-signed'
}

test_client_refuses_a_certificate_for_another_name() {
    expect_refusal wrong_name 'Certificate is for another name'
}

test_client_tells_a_killed_server_from_an_end() {
    mkfifo input
    exec 3<>input
    start s_server openssl s_server -accept 127.0.0.1:0 -cert "$CERTIFICATES/good.pem" <&3
    await_port s_server '^ACCEPT'
    start client "$PEERS/tls_client" localhost "$port" /asked "$authority"
    eventually has_logged s_server '^GET /asked'
    finish s_server KILL || true
    expect_status 1 finish client
    expect_line client.log '^TLS stream was cut short$'
}

test_server_answers_s_client() {
    start_web_server web "$CERTIFICATES/good.pem"
    for version in -tls1_2 -tls1_3; do
        s_client /lines/300000 "$version" >out
        expect_body out 300000
    done
    expect_status 1 s_client /cut/3 >out 2>errors
    expect_line errors 'unexpected eof'
}

test_server_refuses_tls_1_1_and_plain_http() {
    start_web_server web "$CERTIFICATES/good.pem"
    expect_status 1 s_client /lines/1 -tls1_1 -cipher DEFAULT@SECLEVEL=0 2>errors
    expect_line errors 'alert protocol version'
    curl --silent "http://127.0.0.1:$port/lines/1" >out && fail "plain HTTP was answered"
    eventually has_logged web '^ended: TLS protocol error' 2
}

test_server_answers_curl_and_checks_its_certificate() {
    start_web_server web "$CERTIFICATES/good.pem" "$authority"
    local curl=(curl --silent --cacert "$authority" "https://localhost:$port/lines/300000")
    "${curl[@]}" --cert "$CERTIFICATES/client.pem" | cmp - <(seq 300000)
    "${curl[@]}" >out && fail "a client without a certificate was answered"
    eventually has_logged web '^ended: Peer sent no certificate'
}

test_client_resumes_with_s_server_and_agrees_on_a_protocol() {
    seq 3 >numbers
    for version in -tls1_2 -tls1_3; do
        for store in -no_ticket -num_tickets=2; do
            start_s_server good "$version" "$store" -alpn h2,other -Verify 1 -CAfile "$authority"
            "$PEERS/tls_client" localhost "$port" /numbers "$authority" "$CERTIFICATES/client.pem" 3 >out 2>log
            printf 'peer=localhost protocol=other resumed=%d\n' 0 1 1 | diff - log
            finish s_server KILL || true
        done
    done
}

# Usage: expect_who ANSWER [OPTION...]
expect_who() {
    s_client /who "${@:2}" >out 2>errors
    expect_line out "^$1$"
}

test_server_resumes_with_s_client_until_the_name_changes_or_it_reloads() {
    for peer in '' client; do
        start_web_server web "$CERTIFICATES/good.pem" "${peer:+$authority}"
        for version in -tls1_2 -tls1_3; do
            local client=("$version" -cert "$CERTIFICATES/client.pem" -alpn 'h2,http/1.1')
            local who="peer=$peer host=a.test protocol=http/1.1"
            expect_who "$who resumed=0" "${client[@]}" -servername a.test -sess_out session
            expect_who "$who resumed=1" "${client[@]}" -servername a.test -sess_in session
            expect_who "${who/a.test/b.test} resumed=0" "${client[@]}" -servername b.test -sess_in session
            s_client /reload "${client[@]}" >out 2>errors
            expect_line out '^0$'
            expect_who "$who resumed=0" "${client[@]}" -servername a.test -sess_in session
        done
        finish web KILL || true
    done
}

test_server_resumes_a_tls_1_2_client_without_tickets() {
    start_web_server web "$CERTIFICATES/good.pem"
    expect_who '.* resumed=0' -tls1_2 -no_ticket -sess_out session
    expect_who '.* resumed=1' -tls1_2 -no_ticket -sess_in session
}

test_server_refuses_a_client_with_no_protocol_in_common() {
    start_web_server web "$CERTIFICATES/good.pem"
    expect_status 1 s_client /who -alpn imap 2>errors
    expect_line errors 'no application protocol'
}

test_server_chooses_a_certificate_for_curl_and_resumes() {
    start_web_server web "$CERTIFICATES/good.pem" "$authority" "$CERTIFICATES/wildcard.pem" "$CERTIFICATES/wrong_name.pem"
    for version in 1.2 1.3; do
        for host in localhost Shop.example.test elsewhere.invalid; do
            curl --silent --show-error --cacert "$authority" --cert "$CERTIFICATES/client.pem" --tls-max "$version" \
                --connect-to "::127.0.0.1:$port" "https://$host/who" "https://$host/who" >out
            printf "peer=client host=${host,,} protocol=http/1.1 resumed=%d\n" 0 1 | diff - out
        done
    done
}

test_server_reloads_while_curl_is_served() {
    cp "$CERTIFICATES/good.pem" server.pem
    start_web_server web server.pem
    local curl=(curl --silent --show-error --cacert "$authority") url=https://localhost:$port
    start waiting "${curl[@]}" --fail "$url/gather/2"
    eventually has_peak 1
    head -c 300 "$CERTIFICATES/untrusted.pem" >server.pem
    "${curl[@]}" "$url/reload" | diff - <(echo -5211)
    cp "$CERTIFICATES/untrusted.pem" server.pem
    "${curl[@]}" "$url/reload" | diff - <(echo 0)
    expect_status 60 "${curl[@]}" "$url/lines/1" 2>errors
    "${curl[@]}" --cacert "$CERTIFICATES/stranger.crt" --fail "$url/gather/2"
    finish waiting
}

test_installed_package_links() {
    DESTDIR=$PWD/stage "$CMAKE" --install "$BINARY" --component Unspecified >install.log
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/stage" -name cml-tls.pc)")
    export PKG_CONFIG_PATH
    local libdir=$PKG_CONFIG_PATH/..
    pkg-config --cflags --libs cml-tls | xargs "$CC" -o by_pkg_config "$here/tls_client.c"
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(cml REQUIRED COMPONENTS tls PATHS "$libdir/cmake" NO_DEFAULT_PATH)
foreach(target tls tls_static tls_shared)
    add_executable(\${target} "$here/tls_client.c")
    target_link_libraries(\${target} PRIVATE cml::\${target})
endforeach()
END
    "$CMAKE" -S . -B build >build.log
    "$CMAKE" --build build >>build.log
    start_web_server web "$CERTIFICATES/good.pem"
    for program in ./by_pkg_config build/tls build/tls_static build/tls_shared; do
        LD_LIBRARY_PATH=$libdir "$program" localhost "$port" /lines/3 "$authority" >out
        expect_body out 3
    done
    nm --extern-only --defined-only "$libdir/libcml-tls.a" | awk 'NF == 3 && $3 !~ /^(cml_tls_|_)/' | diff /dev/null -
}

run_case_with_processes "$@"
