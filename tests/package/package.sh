#!/usr/bin/env bash
# Uses the installed package as a program's build would.
. "$(dirname "$0")/user.sh"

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
    expect_line build/compile_commands.json '-fstack-clash-protection.*(probe-interval=16|probe-size=65536).*sieve_cml'
}

test_pkg_config_shared() {
    build "$CC" -o sieve "$SOURCE/examples/sieve.c"
    expect_sieve ./sieve shared
}

test_pkg_config_static() {
    xargs "$CC" -o sieve "$SOURCE/examples/sieve.c" \
        <<<"$CFLAGS $(pkg-config --cflags cml) -Wl,-Bstatic $(pkg-config --static --libs cml) -Wl,-Bdynamic"
    expect_sieve ./sieve static
}

# A project that asks for an older version must keep building.
test_find_package() {
    configure_user "find_package(cml 0.1 REQUIRED PATHS \"$LIBDIR/cmake\" NO_DEFAULT_PATH)"
    "$CMAKE" --build build
    expect_sieve build/sieve_static static
    expect_sieve build/sieve_shared shared
    build/sieve_cml 1 | diff <(echo 2) -
}

test_find_package_refuses_only_a_newer_version() {
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(cml \${WANTED} REQUIRED PATHS "$LIBDIR/cmake" NO_DEFAULT_PATH)
END
    "$CMAKE" -S . -B build -DWANTED="${VERSION%.*}"
    expect_status 1 "$CMAKE" -S . -B build -DWANTED="${VERSION%%.*}.99" 2>errors
    expect_line errors "version: $VERSION"
}

# The repository is a fresh one, so that the test sees the files as they are, committed or not.
test_fetch_content_builds_only_the_library() {
    git init --quiet origin
    tar -C "$SOURCE" --exclude='./build*' --exclude=./.git --exclude-tag-all=CMakeCache.txt -cf - . |
        tar -C origin -xf -
    git -C origin add .
    git -C origin -c user.name=test -c user.email=test@example.org commit --quiet --message=libcml
    git -C origin tag release
    configure_user "include(FetchContent)
FetchContent_Declare(cml GIT_REPOSITORY \"file://$PWD/origin\" GIT_TAG release)
FetchContent_MakeAvailable(cml)"
    "$CMAKE" --build build --target sieve_cml --parallel "$(nproc)"
    expect_sieve build/sieve_cml static
    test -e build/_deps/cml-build/libcml.a
    expect_status 1 test -e build/_deps/cml-build/tests -o -e build/_deps/cml-build/examples \
        -o -e build/CPackConfig.cmake
    expect_line build/CMakeCache.txt '^CMAKE_BUILD_TYPE:STRING=$'
}

test_version() {
    build "$CC" -o version "$programs/version.c"
    { ./version && pkg-config --modversion cml; } | diff <(printf '%s\n' "$VERSION" "$VERSION" "$VERSION") -
}

# Usage: run_with_changed_options SED_SCRIPT FLAG. The script changes the end of each option struct in the headers.
run_with_changed_options() {
    cp -r "$SOURCE/include" .
    sed -Ezi "$1" include/cml/*.h
    [ "$(diff -r "$SOURCE/include" include | grep -c '^[<>]')" -ge 3 ] || fail "the headers have not changed"
    build "$CC" -Iinclude "$2" -o options "$programs/options.c"
    ./options
}

test_options_of_an_older_program() {
    run_with_changed_options 's/\n[^\n]*(\n\} cml_\w+_options;)/\1/g
        s/(unsigned workers;)[^}]*(\} cml_options;)/\1\n\2/' -DOLDER
}

test_options_of_a_newer_program() {
    run_with_changed_options 's/\n\} cml_\w*options;/\n    long novelty;&/g' -DNEWER
}

expect_plugin_to_work() {
    xargs "$CC" -o loader "$programs/loader.c" -ldl <<<"$CFLAGS $(pkg-config --libs-only-other cml)"
    readelf --dynamic loader >needs
    expect_status 1 grep libcml needs
    ./loader ./plugin.so
}

test_dlopen() {
    build "$CC" -shared -fPIC -o plugin.so "$programs/plugin.c"
    expect_plugin_to_work
}

test_dlopen_with_the_static_library() {
    xargs "$CC" -shared -fPIC -o plugin.so "$programs/plugin.c" "$LIBDIR/libcml.a" \
        <<<"$CFLAGS $(pkg-config --cflags --libs-only-other cml)"
    expect_plugin_to_work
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
    expect_line marks "SONAME.*\[libcml\.so\.${VERSION%.*}\]"
    expect_line marks 'NODELETE'
    readelf --notes "$LIBDIR/libcml.so" "$LIBDIR/libcml.a" >notes
    expect_status 1 grep -E 'SHSTK|GCS' notes
}

# Prints the flag with which the compiler claims every protection that it knows.
full_protection() {
    if [[ $("$CC" -dumpmachine) == x86_64* ]]; then
        echo -fcf-protection=full
    else
        echo -mbranch-protection=standard
    fi
}

# Usage: expect_honest_notes ARGUMENT... The link has no system files, whose lack of notes would hide a false claim.
expect_honest_notes() {
    "$CC" "$(full_protection)" -shared -nostdlib -o linked.so "$@"
    readelf --notes linked.so >notes
    expect_line notes 'IBT|BTI'
    expect_status 1 grep -E 'SHSTK|GCS' notes
}

test_no_shadow_stack_is_claimed_under_lto() {
    CFLAGS="-flto $(full_protection)" "$CMAKE" -S "$SOURCE" -B build -DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF
    "$CMAKE" --build build --target cml_static --parallel "$(nproc)"
    expect_honest_notes -flto -Wl,--undefined=cml_yield build/libcml.a
}

test_no_shadow_stack_is_claimed_in_the_amalgamation() {
    "$SOURCE/scripts/amalgamate" .
    if "$CC" "$(full_protection)" -fPIC -c cml.c 2>errors; then
        expect_honest_notes cml.o
    else
        expect_line errors 'keeps no shadow stack'
    fi
}

test_switch_keeps_nothing_in_apx_registers() {
    "$CC" -mapxf -E - </dev/null >/dev/null || skip "this compiler lacks APX"
    cat >switch.c <<END
#include "arch/context.h"
long kept(Context *from, Context *to, long value) { context_switch(from, to); return value; }
END
    "$CC" -mapxf -O2 -I"$SOURCE/src" -S switch.c
    expect_status 1 grep -E '%r(1[6-9]|[23][0-9])' switch.s
}

run_case "$@"
