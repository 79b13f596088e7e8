#!/usr/bin/env bash
# Usage: certificates.sh FOLDER
#
# Fills a new folder with certificates for the tests. NAME.pem holds both NAME.crt and NAME.key.
set -euo pipefail
mkdir "$1"
cd "$1"

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
loopback=subjectAltName=DNS:localhost,IP:127.0.0.1

# Of openssl's commands only ca takes dates, and it needs a database.
touch index
cat >ca.conf <<'END'
[ca]
default_ca = tests
[tests]
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
default_days = 2
copy_extensions = copy
policy = names
[names]
commonName = supplied
END

# Usage: self_sign NAME [OPTION...]
self_sign() {
    openssl req -x509 "${new_key[@]}" -days 2 -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}"
    cat "$1.crt" "$1.key" >"$1.pem"
}

# Usage: issue NAME AUTHORITY EXTENSION [OPTION...]
issue() {
    openssl req -new "${new_key[@]}" -subj "/CN=$1" -addext "$3" -keyout "$1.key" -out "$1.csr"
    openssl ca -batch -notext -config ca.conf -cert "$2.crt" -keyfile "$2.key" -in "$1.csr" -out "$1.crt" "${@:4}"
    cat "$1.crt" "$1.key" >"$1.pem"
}

exec 3>&2 2>log
trap '[ $? -eq 0 ] || cat log >&3' EXIT
self_sign authority
self_sign stranger
self_sign self_signed -addext "$loopback"
issue good authority "$loopback"
issue untrusted stranger "$loopback"
issue wrong_name authority subjectAltName=DNS:elsewhere.invalid
issue expired authority "$loopback" -startdate 20000101000000Z -enddate 20010101000000Z
issue early authority "$loopback" -startdate 29000101000000Z -enddate 29010101000000Z
issue wildcard authority 'subjectAltName=DNS:*.example.test'
issue localhost authority extendedKeyUsage=serverAuth
issue intermediate authority basicConstraints=critical,CA:TRUE
issue delegated intermediate "$loopback"
issue client authority extendedKeyUsage=clientAuth
openssl ca -config ca.conf -cert authority.crt -keyfile authority.key -gencrl -crldays 2 -out authority.crl
openssl ca -config ca.conf -cert intermediate.crt -keyfile intermediate.key -gencrl -crldays 2 -out intermediate.crl
openssl pkey -in good.key -aes128 -passout pass:secret -out locked.key
