#!/usr/bin/env bash
# The installed package, used from C++17.
. "$(dirname "$0")/user.sh"

build_cxx() {
    build "$CXX" -std=c++17 -Wpedantic -Wshadow -Wconversion "$@"
}

test_macros() {
    build_cxx -O2 -o macros "$programs/macros.cpp"
    ./macros
}

# A macro's C++ form is checked only where it is expanded.
test_every_macro_is_used() {
    sed -En '/CML_CALL_TWIN_/d; s/^#define (cml_\w+)\(.*/\1/p' "$SOURCE"/include/cml/*.h | sort -u >defined
    expect_line defined '^cml_send$'
    grep -ohE '\bcml_\w+' "$programs"/*.cpp | sort -u | comm -13 - defined | diff /dev/null -
}

test_each_header_stands_alone() {
    local header
    for header in "$SOURCE"/include/cml/*.h; do
        [[ $header == *_macros.h ]] || echo "#include <cml/${header##*/}>" >"${header##*/}.cpp"
    done
    printf 'extern "C" {\n#include <cml.h>\n}\n' >wrapped.cpp
    build_cxx -Wno-unused-command-line-argument -fsyntax-only ./*.cpp
    build_cxx -Wno-unused-command-line-argument -fsyntax-only -fno-exceptions "$programs/macros.cpp"
}

test_exceptions() {
    build_cxx -O1 -o exceptions "$programs/exceptions.cpp"
    ./exceptions
    for place in main thread branch within contained mutex group drop release; do
        expect_status 42 ./exceptions "$place"
    done
}

test_wrapper() {
    build_cxx -O1 -o wrapper "$programs/wrapper.cpp"
    ./wrapper
}

test_library_needs_no_cxx_runtime() {
    [ -z "$SANITIZE" ] || skip "the sanitizers' own runtimes need one"
    readelf --dynamic "$LIBDIR/libcml.so" >needs
    expect_line needs 'NEEDED.*libc\.'
    expect_status 1 grep -E 'NEEDED.*(c\+\+|gcc_s)' needs
}

run_case "$@"
