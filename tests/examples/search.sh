#!/usr/bin/env bash
# Checks the search example against GNU grep. EXAMPLES is the folder of the program; SANITIZE is its sanitizer.
. "$(dirname "$0")/../cases.sh"

search=$EXAMPLES/search
run_as=() # a command that runs both programs
input=/dev/null

# Orders the files by name, and keeps the order of the lines within each.
by_file() {
    sort -s -t : -k 1,1 "$1"
}

# Usage: agree TEXT DIR. The lines, the complaints and the exit status must be grep's, and no file's lines split up.
agree() {
    local status=0
    "${run_as[@]}" grep -rFa -- "$1" "$2" <"$input" >expected 2>expected_errors || status=$?
    expect_status "$status" "${run_as[@]}" "$search" -- "$1" "$2" <"$input" >actual 2>errors
    diff <(sed 's/^grep:/search:/' expected_errors | sort) <(sort errors) || fail "other complaints for '$1' in $2"
    if [ -d "$2" ]; then
        cmp <(by_file expected) <(by_file actual) || fail "other lines for '$1' in $2"
        [ -z "$(cut -d : -f 1 actual | uniq | sort | uniq -d)" ] || fail "a file's lines are apart for '$1' in $2"
    else
        cmp expected actual || fail "other lines for '$1' in $2"
    fi
}

make_tree() {
    mkdir -p tree/sub/inner tree/empty tree/.hidden
    printf 'a needle\nhay\nneedle and needle\n\nneedl\ne\n' >tree/top
    printf 'hay\nneedle\n' >tree/sub/inner/deep
    printf 'needle\n' >'tree/.hidden/a name with spaces'
    printf 'only hay\n' >tree/sub/hay
    : >tree/sub/nothing
}

# Usage: repeat COUNT CHARACTER
repeat() {
    head -c "$1" /dev/zero | tr '\0' "$2"
}

test_found_and_not_found() {
    make_tree
    agree needle tree
    [ "$(wc -l <actual)" -eq 4 ] || fail "there are four needles"
    agree absent tree
    agree needle tree/empty
}

test_spellings_of_the_root() {
    make_tree
    ln -s tree link
    for root in tree/ tree// tree/// ./tree tree/. tree//sub/.. "$PWD/tree" link link/; do
        agree needle "$root"
    done
}

test_root_that_is_no_directory() {
    make_tree
    ln -s tree/top link
    ln -s nowhere dangling
    for root in tree/top link tree/top/ dangling missing '' /dev/null; do
        agree needle "$root"
    done
    input=tree/top agree needle -
    "$search" needle <(cat tree/top) | cmp - <(grep needle tree/top)
}

test_odd_texts() {
    make_tree
    printf '%s\n' -x --first 'a.*[b]\1' 'grüße' >tree/odd
    for text in '' e -x --first '.*[b]\1' ü $'needle\nhay' $'absent\nhay\nneedl' $'absent\n' $'\n' $'needl\ne'; do
        agree "$text" tree
    done
}

test_odd_contents() {
    mkdir tree
    printf 'hay\nneedle' >tree/no_final_newline
    printf 'a\0needle\0b\n\0\nnee\0dle\n' >tree/nul
    printf 'needle\r\nhay\r\nhay\rneedle\r' >tree/crlf
    printf '\377\376needle\303\n' >tree/not_utf8
    printf '\n\n\n' >tree/blank
    for text in needle '' $'\r' $'\377'; do
        agree "$text" tree
    done
}

test_matches_at_the_edge_of_a_block() {
    mkdir tree
    for offset in $(seq $((128 * 1024 - 8)) $((128 * 1024 + 1))); do
        { repeat "$offset" '\n' && printf 'needle\nneedle'; } >"tree/short_lines_$offset"
        { repeat "$offset" x && printf 'needle'; } >"tree/one_line_$offset"
    done
    agree needle tree
}

test_very_long_lines() {
    mkdir tree
    { echo needle && repeat 20000000 x && echo needle && repeat 5000000 y && printf '\nneedle\n'; } >tree/long
    agree needle tree
    agree "$(repeat 100000 x)n" tree
}

test_each_files_lines_stay_together() {
    mkdir tree
    for file in $(seq 12); do
        seq 60000 >"tree/large_$file"
    done
    seq 30000 | split -l 10 -a 3 - tree/small_
    agree 1 tree
    agree $'77\n123\n9' tree
}

test_links_and_fifos_are_passed_over() {
    make_tree
    ln -s top tree/to_file
    ln -s .. tree/sub/loop
    ln -s nowhere tree/dangling
    ln -s /dev/zero tree/to_device
    mkfifo tree/fifo
    agree needle tree
}

# Deeper than there are descriptors, with paths of more than twice PATH_MAX.
test_deep_tree() {
    mkdir tree
    (
        cd tree
        for level in $(seq 100); do
            echo "needle $level" >file
            printf -v name '%0100d' "$level"
            mkdir "$name"
            cd "$name"
        done
    )
    run_as=(prlimit --nofile=$((32 + $(getconf _NPROCESSORS_ONLN))))
    agree needle tree
    [ "$(wc -l <actual)" -eq 100 ] || fail "there are a hundred needles"
}

test_unreadable_files_are_reported() {
    make_tree
    chmod 0 tree/top tree/sub/inner
    # Root reads everything, until it gives up that power.
    if [ "$(id -u)" -eq 0 ]; then
        run_as=(setpriv '--bounding-set=-dac_override,-dac_read_search')
        "${run_as[@]}" true || skip "root cannot drop its capabilities here"
    fi
    agree needle tree
    expect_line errors '^search: tree/top: Permission denied$'
    expect_line errors '^search: tree/sub/inner: Permission denied$'
    expect_line actual 'spaces:needle$'
    agree needle tree/top
}

test_the_output_is_not_searched() {
    make_tree
    grep -rFa needle tree >expected
    expect_status 2 "$search" needle tree >tree/found 2>errors
    expect_line errors '^search: tree/found: input file is also the output$'
    cmp <(by_file expected) <(by_file tree/found)
}

test_write_errors() {
    make_tree
    for size in small large; do
        expect_status 2 "$search" e tree >/dev/full 2>"errors_$size"
        expect_line "errors_$size" '^search: write error: No space left on device$'
        seq -f 'line %g' 200000 >tree/large
    done
}

test_a_reader_that_leaves_ends_the_search() {
    mkdir tree
    seq 500000 >tree/large
    local statuses
    env --default-signal=PIPE "$search" '' tree 2>errors | head -n 1 >actual || statuses=${PIPESTATUS[*]}
    [ "${statuses-}" = "141 0" ] || fail "the statuses are ${statuses-0 0}, not those of SIGPIPE and head"
    diff /dev/null errors
}

# The input and the output are both far larger than the memory allowed.
test_memory_is_bounded() {
    [ -z "$SANITIZE" ] || skip "a sanitizer holds freed memory back"
    local bytes=400000000
    mkfifo output
    "$search" needle <(yes 'a needle in a line of forty characters.' | head -c $bytes) >output &
    local pid=$! peak_kib
    {
        # While a part of its output is unread, the search is still there to be asked.
        head -c $((bytes - 10000000)) >/dev/null
        peak_kib=$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$pid/status")
        cat >/dev/null
    } <output
    wait $pid
    [ "$peak_kib" -lt 100000 ] || fail "the search took $peak_kib KiB"
}

test_first_prints_one_match() {
    make_tree
    "$search" --first needle tree >actual
    [ "$(wc -l <actual)" -eq 1 ] || fail "not one line: $(cat actual)"
    grep -rFa -m 1 needle tree | grep -Fx -f actual >/dev/null || fail "no file's first match: $(cat actual)"
    expect_status 1 "$search" --first absent tree >actual
    diff /dev/null actual
}

# To finish, the search would have to read an endless stream, or 400 GB.
test_first_cancels_the_rest() {
    "$search" --first needle <(echo needle && yes hay) | diff <(echo needle) -

    mkdir -p tree/later
    echo needle >tree/match
    repeat 100000000 '\n' >tree/later/hay
    for doubling in $(seq 12); do
        cp --archive --link tree/later copy
        mv copy "tree/later/$doubling"
    done
    "$search" --first needle tree | diff <(echo tree/match:needle) -
}

test_usage() {
    for arguments in '' needle 'needle tree more' '--last needle tree'; do
        # shellcheck disable=SC2086 # one word for each argument
        expect_status 2 "$search" $arguments 2>errors
        expect_line errors '^usage: search'
    done
}

test_system_headers() {
    agree pthread_ /usr/include
    expect_line actual 'pthread\.h:.*pthread_create'
}

run_case "$@"
