#!/usr/bin/env bash
# Uses the installed package as a program's build would. CMakeLists.txt sets the environment.
. "$(dirname "$0")/../cases.sh"

# Usage: expect_sieve PROGRAM static|shared
expect_sieve() {
    local linkage=static
    if [[ $(readelf --dynamic "$1") == *'[libcml.so.'* ]]; then
        linkage=shared
    fi
    [ "$linkage" = "$2" ] || fail "$1 uses the $linkage library"
    LD_LIBRARY_PATH=$LIBDIR "$1" 4 | diff <(printf '%d\n' 2 3 5 7) -
}

# Usage: build_sieve FLAGS. They are split as by a shell, since pkg-config escapes the spaces in paths.
build_sieve() {
    xargs "$CC" -o sieve "$SOURCE/examples/sieve.c" <<<"$CFLAGS $(pkg-config --cflags cml) $1"
}

# Usage: configure_user LINE. Sets up a CMake project that gets libcml by that line.
configure_user() {
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.18)
project(user C)
include(CTest)
$1
foreach(target cml static shared)
    add_executable(sieve_\${target} "$SOURCE/examples/sieve.c")
    target_link_libraries(sieve_\${target} PRIVATE cml::\${target})
endforeach()
END
    "$CMAKE" -S . -B build -G "Unix Makefiles" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    expect_line build/compile_commands.json '-Werror=incompatible-pointer-types.*sieve_cml'
}

test_pkg_config_shared() {
    build_sieve "$(pkg-config --libs cml)"
    expect_sieve ./sieve shared
}

test_pkg_config_static() {
    build_sieve "-Wl,-Bstatic $(pkg-config --static --libs cml) -Wl,-Bdynamic"
    expect_sieve ./sieve static
}

test_find_package() {
    configure_user "find_package(cml 0.1 REQUIRED PATHS \"$LIBDIR/cmake\" NO_DEFAULT_PATH)"
    "$CMAKE" --build build
    expect_sieve build/sieve_static static
    expect_sieve build/sieve_shared shared
    build/sieve_cml 1 | diff <(echo 2) -
}

test_subproject_builds_only_the_library() {
    configure_user "add_subdirectory(\"$SOURCE\" libcml)"
    expect_line build/compile_commands.json 'cml_objects'
    expect_status 1 test -e build/libcml/tests -o -e build/libcml/examples
    expect_line build/CMakeCache.txt '^CMAKE_BUILD_TYPE:STRING=$'
}

test_unknown_sanitizer_is_refused() {
    expect_status 1 "$CMAKE" -S "$SOURCE" -B build -DCML_SANITIZE=memory 2>errors
    expect_line errors "CML_SANITIZE is 'memory'"
}

# Any other name could collide with one of the program's. Those that start with an underscore are the toolchain's.
test_every_symbol_has_the_prefix() {
    nm --dynamic --defined-only "$LIBDIR/libcml.so" >symbols
    nm --extern-only --defined-only "$LIBDIR/libcml.a" >>symbols
    expect_line symbols ' cml_run_raw$'
    awk 'NF == 3 && $3 !~ /^(cml_|_)/' symbols | diff /dev/null -
}

test_elf_marks() {
    readelf --dynamic "$LIBDIR/libcml.so" >marks
    expect_line marks 'SONAME.*\[libcml\.so\.[0-9.]+\]'
    expect_line marks 'NODELETE'
    readelf --notes "$LIBDIR/libcml.so" "$LIBDIR/libcml.a" >notes
    expect_status 1 grep SHSTK notes
}

run_case "$@"
