#!/usr/bin/env bash
# The forms in which libcml travels: a Debian package, an amalgamation and man pages.
. "$(dirname "$0")/user.sh"

test_debian_package() {
    command -v dpkg-shlibdeps || skip "there is no dpkg-dev here"
    "$CPACK" --config "$BUILD/CPackConfig.cmake" -B "$PWD"
    dpkg-deb --field libcml_*.deb >fields
    expect_line fields "^Version: $VERSION$"
    expect_line fields '^Depends:.*libc6'
    dpkg-deb --control libcml_*.deb control
    expect_line control/postinst ldconfig
    dpkg-deb --extract libcml_*.deb root
    test -s root/usr/share/man/man3/cml_send.3 -a -s root/usr/share/doc/libcml/copyright
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/root/usr" -name cml.pc)")
    LD_LIBRARY_PATH=${PKG_CONFIG_PATH%/*}
    build "$CC" -o sieve "$SOURCE/examples/sieve.c"
    expect_sieve ./sieve shared
}

test_amalgamation() {
    make -C "$SOURCE" amalgamation BUILD="$PWD"
    cd amalgamation
    "$CC" -O2 -Wall -Wextra -Werror -c cml.c

    # It defines the interface of the shared library, and otherwise only hidden names with the prefix.
    readelf --wide --symbols cml.o | awk '$5 == "GLOBAL" && $7 != "UND" { print $6, $8 }' | sort >symbols
    expect_status 1 grep -v ' cml_' symbols
    nm --dynamic --defined-only "$LIBDIR/libcml.so" | awk '$3 ~ /^cml_/ { print "DEFAULT", $3 }' |
        diff - <(grep ^DEFAULT symbols)

    "$CC" -I. -o sieve "$SOURCE/examples/sieve.c" cml.o -pthread
    expect_sieve ./sieve static
    "$CXX" -std=c++17 -I. -o exceptions "$programs/exceptions.cpp" cml.o -pthread
    ./exceptions
    "$CXX" -std=c++17 -I. -fsyntax-only "$programs/wrapper.cpp"
    # The rules' own tests, in which a name that was changed in error would show.
    local objects
    IFS=: read -ra objects <<<"$SUPPORT_OBJECTS"
    for rules in branch_commit custodian failure; do
        xargs "$CC" -D_GNU_SOURCE -I. -I"$SOURCE/tests" -o $rules "$SOURCE/tests/rules/$rules.c" "${objects[@]}" cml.o \
            <<<"$(pkg-config --cflags --libs check) -lm"
        ./$rules
    done
}

test_every_function_has_a_man_page() {
    local name page
    for name in cml_send CML_TIMEOUT cml_options $(nm --dynamic --defined-only "$LIBDIR/libcml.so" |
        awk '$3 ~ /^cml_/ && $3 !~ /_(raw)?$/ { print $3 }'); do
        read -r _ page <"$MANDIR/man3/$name.3"
        sed -n '/^\.SH DESCRIPTION/,$p' "$MANDIR/$page" >text
        expect_line text "\\b$name\\b"
    done
}

test_stale_reference_is_noticed() {
    mkdir docs scripts
    cp -r "$SOURCE/include" .
    cp "$SOURCE/scripts/reference" scripts
    scripts/reference
    scripts/reference --check
    printf '\n/* Does nothing. */\nCML_API_ void cml_nothing(void);\n' >>include/cml/base.h
    expect_status 1 scripts/reference --check 2>errors
    expect_line errors 'reference.md is not current'
    printf '\nCML_API_ void cml_mystery(void);\n' >>include/cml/base.h
    expect_status 1 scripts/reference 2>errors
    expect_line errors 'no comment on cml_mystery$'
}

run_case "$@"
