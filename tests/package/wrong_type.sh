#!/usr/bin/env bash
# M1: a value of the wrong type does not compile. DIALECT is c or c++.
. "$(dirname "$0")/../cases.sh"

c_flags=()

compile() {
    cat >snippet.c <<END
#include <cml.h>
typedef struct { int x, y; } Point;
typedef struct { int width, height; } Size;
cml_chan(int) ints;
cml_chan(long) longs;
cml_chan(char *) texts;
cml_chan(Point) points;
cml_ivar(int) int_ivar;
cml_mvar(int) int_mvar;
cml_group *group;
int an_int;
long a_long;
const int a_constant = 1;
char *a_text;
void *anything;
Point a_point;
Size a_size;
int takes_void(void *arg);
int takes_int(int *arg);
void drops_void(void *arg);
int an_array[4];
typedef struct { CML_OBJECT_HEADER; int count; } Latch;
typedef struct { int count; CML_OBJECT_HEADER; } Misplaced;
Latch *latch;
int updates(void *object, void *arg);
#ifdef __cplusplus
#define __auto_type auto
struct Owner { ~Owner(); } an_owner;
struct Pixel : Point { int colour; } a_pixel;
#endif
void snippet(void) { __auto_type result = $1; (void)result; }
END
    local compiler=("$CC" -std=gnu11 "${c_flags[@]}")
    [ "$DIALECT" = c ] || compiler=("$CXX" -std=c++17)
    # As a system header, as it is once installed, where the compiler is at its most lenient.
    pkg-config --cflags cml | sed -E 's/(^| )-I/ -isystem /g' |
        xargs "${compiler[@]}" -fsyntax-only -x "$DIALECT" snippet.c
}

# Usage: only_first_compiles RIGHT WRONG... The right twin shows that the wrong ones fail for their types alone.
only_first_compiles() {
    compile "$1" || fail "this does not compile: $1"
    for wrong in "${@:2}"; do
        if compile "$wrong" 2>/dev/null; then
            fail "this compiles: $wrong"
        fi
    done
}

test_sent_value() {
    for send in cml_send cml_try_send; do
        only_first_compiles "$send(ints, an_int)" "$send(ints, a_text)" "$send(ints, &an_int)" "$send(ints, a_point)"
        only_first_compiles "$send(texts, a_text)" "$send(texts, an_int)" "$send(texts, &an_int)"
        only_first_compiles "$send(points, (Point){1, 2})" "$send(points, a_size)" "$send(points, an_int)"
    done
}

test_number_converts_as_in_an_assignment() {
    only_first_compiles "cml_send(longs, an_int) + cml_send(ints, 'c')" 'cml_send(longs, anything)'
}

test_place_to_receive() {
    for recv in cml_recv cml_try_recv cml_on_recv; do
        only_first_compiles "$recv(ints, &an_int)" "$recv(ints, &a_long)" "$recv(ints, an_int)" \
            "$recv(ints, &a_constant)" "$recv(ints, anything)"
        only_first_compiles "$recv(points, NULL)" "$recv(points, &a_size)"
    done
}

test_send_event() {
    only_first_compiles 'cml_on_send(ints, &a_constant)' 'cml_on_send(ints, &a_long)' 'cml_on_send(ints, an_int)'
}

test_ivar() {
    only_first_compiles '(cml_ivar_put(int_ivar, 1), 0)' '(cml_ivar_put(int_ivar, a_text), 0)'
    only_first_compiles 'cml_ivar_try_put(int_ivar, 1)' 'cml_ivar_try_put(int_ivar, a_point)'
    only_first_compiles 'cml_ivar_read(int_ivar, &an_int)' 'cml_ivar_read(int_ivar, &a_long)'
    only_first_compiles 'cml_on_ivar(int_ivar, &an_int)' 'cml_on_ivar(int_ivar, &a_long)'
}

test_batch_and_mvar() {
    only_first_compiles 'cml_recv_n(ints, &an_int, 1)' 'cml_recv_n(ints, &a_long, 1)' 'cml_send_n(ints, &a_long, 1)'
    only_first_compiles 'cml_mvar_put(int_mvar, 1)' 'cml_mvar_put(ints, 1)' 'cml_mvar_take(int_mvar, &a_long)' \
        'cml_broadcast_new_counted(Point *, 1, x, NULL)'
}

test_handle() {
    only_first_compiles 'cml_send(ints, 1)' 'cml_send(int_ivar, 1)' 'cml_send(group, 1)' 'cml_send(anything, 1)'
    only_first_compiles 'cml_ivar_read(int_ivar, NULL)' 'cml_ivar_read(ints, NULL)'
    only_first_compiles '(cml_release(group), 0)' '(cml_release(a_text), 0)' '(cml_release(&ints), 0)'
}

# An assignment is the program's own code, so in C the program's own flags decide whether a wrong one is an error.
test_assigned_handle() {
    [ "$DIALECT" = c++ ] || c_flags=(-Werror=incompatible-pointer-types)
    only_first_compiles 'ints = cml_chan_new(int, 0)' 'ints = cml_chan_new(long, 0)' 'ints = cml_ivar_new(int)'
    only_first_compiles 'ints = cml_retain(ints)' 'ints = cml_retain(longs)' 'ints = cml_own(longs)' \
        'ints = cml_named(longs, "")' 'ints = cml_subscribe(longs)' 'cml_subscribe(int_ivar)' 'cml_own(anything)'
}

test_object_of_the_users_own() {
    only_first_compiles 'cml_object_new(Latch, NULL)' 'cml_object_new(Point, NULL)' 'cml_object_new(Misplaced, NULL)'
    only_first_compiles 'cml_own(cml_named(cml_retain(latch), ""))->count + cml_close(latch)' 'cml_retain(&a_point)' \
        'cml_close(&latch)' 'cml_close(*latch)' 'cml_send(latch, 1)' '*latch = *latch'
    only_first_compiles 'cml_on_object(latch, 1, NULL)' 'cml_on_object(ints, 1, NULL)' 'cml_on_object(group, 1, NULL)'
    only_first_compiles 'cml_object_update(latch, updates, NULL)' 'cml_object_update(latch, takes_void, NULL)' \
        'cml_object_update(anything, updates, NULL)'
    only_first_compiles 'cml_on_operation(NULL, CML_WANT_READ, takes_void, NULL)' \
        'cml_on_operation(NULL, CML_WANT_READ, takes_int, NULL)'
}

test_function_of_a_scoped_call() {
    for call in 'cml_within(1,' 'cml_shielded(' 'cml_blocking(' 'cml_contained(' 'cml_with_custodian(NULL,' \
        'cml_with_mutex(NULL,' 'cml_group_spawn(group,' 'cml_spawn_with(NULL,' 'cml_on_return(' \
        'cml_thread_start(NULL, NULL,' 'cml_with_value(&a_constant, NULL,'; do
        only_first_compiles "$call takes_void, &an_int)" "$call takes_int, &an_int)" "$call takes_void, an_int)"
    done
    only_first_compiles 'cml_run(takes_void, NULL, NULL)' 'cml_run(takes_int, NULL, NULL)' \
        'cml_explore(takes_int, NULL, 1, NULL)' 'cml_with_group(CML_TOGETHER, takes_void, NULL)'
}

test_callback() {
    for call in 'cml_chan_new_drop(int, 0,' 'cml_ivar_new_drop(int,' 'cml_mvar_new_drop(int,' 'cml_own_with(a_text,'; do
        only_first_compiles "$call drops_void)" "$call takes_int)"
    done
    only_first_compiles 'cml_at_shutdown(drops_void, NULL)' 'cml_at_shutdown(takes_void, NULL)'
}

test_deferred_step() {
    only_first_compiles '({ CML_DEFER_RELEASE(ints); 0; })' '({ CML_DEFER_RELEASE(a_text); 0; })' \
        '({ CML_DEFER_UNLOCK(group); 0; })' '({ if (an_int) goto out; CML_DEFER_RELEASE(ints); out:; 0; })'
}

test_function() {
    only_first_compiles 'cml_spawn(takes_void, &an_int)' 'cml_spawn(takes_int, &an_int)' 'cml_spawn(takes_void, an_int)'
    only_first_compiles 'cml_branch(takes_void, NULL)' 'cml_branch(takes_int, NULL)'
}

test_event() {
    only_first_compiles 'cml_sync(cml_on_recv(ints, NULL))' 'cml_sync(cml_recv(ints, NULL))'
    only_first_compiles 'cml_choose(cml_on_recv(ints, NULL), cml_never())' 'cml_choose(ints, cml_never())' \
        'cml_choose(cml_never(), cml_recv(ints, NULL))' 'cml_choose(cml_never(), ints)'
}

test_event_counts_as_setting_its_place() {
    for event in 'cml_on_recv(ints, &fresh)' 'cml_on_ivar(int_ivar, &fresh)'; do
        compile "({ _Pragma(\"GCC diagnostic error \\\"-Wuninitialized\\\"\") int fresh; cml_sync($event) + fresh; })"
    done
}

test_what_is_copied() {
    only_first_compiles 'cml_spawn_copy(takes_void, &a_point)' 'cml_spawn_copy(takes_void, a_point)'
    for spawn in 'cml_spawn_copy(' 'cml_group_spawn_copy(group,'; do
        only_first_compiles "$spawn takes_void, &an_array)" "$spawn takes_void, an_array)" \
            "$spawn takes_void, anything)" "$spawn takes_void, (const void *)anything)" "$spawn takes_void, a_text)" \
            "$spawn takes_void, \"text\")" "$spawn takes_void, L\"text\")" "$spawn takes_void, takes_void)"
    done
    [ "$DIALECT" = c++ ] || return 0
    only_first_compiles 'cml_chan_new(Owner *, 0)' 'cml_chan_new(Owner, 0)' 'cml_ivar_new(Owner)' \
        'cml_mvar_new(Owner)' 'cml_broadcast_new(Owner, 1)'
    only_first_compiles 'cml_spawn_copy(takes_void, &a_pixel)' 'cml_spawn_copy(takes_void, &an_owner)' \
        'cml_group_spawn_copy(group, takes_void, &an_owner)'
    only_first_compiles 'cml_recv(points, &a_point)' 'cml_recv(points, &a_pixel)' 'cml_on_send(points, &a_pixel)'
}

run_case "$@"
