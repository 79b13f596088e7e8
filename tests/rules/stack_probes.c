/* M2: the guard is wide enough for sparse probes, and for libc's frames, which have none. */
#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

enum { STACK_SIZE = 32 << 10 };

static cml_fn *digger;
static size_t depth;

/* With neighbours on both sides, a write that skips the guard lands in mapped memory and goes unseen. */
static int dig_among_neighbours(void *unused)
{
    for (int i = 0; i < 4; i++)
        EXPECT_OK(cml_spawn(wait_for_ever, unused));
    let_others_run();
    EXPECT_OK(cml_spawn(digger, unused));
    let_others_run();
    return CML_OK;
}

static void run_digger(void)
{
    EXPECT_OK(cml_run(dig_among_neighbours, NULL, &(cml_options){.workers = 1, .stack_size = STACK_SIZE}));
}

static void expect_overflow(cml_fn *fn, size_t bytes)
{
    digger = fn;
    depth = bytes;
    EXPECT_CONTAINS(stderr_of_crash(run_digger, SIGABRT), "stack overflow");
}

static int write_without_probes(void *unused)
{
    (void)unused;
    return *(volatile char *)((uintptr_t)__builtin_frame_address(0) - depth) = 0;
}

SINGLE_TEST(m2_unprobed_frame_of_64_kib_hits_the_guard)
{
    expect_overflow(write_without_probes, STACK_SIZE + KIB(64));
}

__attribute__((noinline)) static int touch(volatile char *byte)
{
    __asm__ volatile("" : : "r"(byte) : "memory"); /* keeps the whole frame */
    return *byte = 0;
}

/* The frame is just too small to need a probe, and so is the smallest allocation that follows it. */
static int use_frame_and_alloca(void *unused)
{
    (void)unused;
    volatile char frame[KIB(63)];
    __asm__ volatile("" : : "r"(frame) : "memory");
    return touch(alloca(depth));
}

SINGLE_TEST(m2_frames_between_probes_hit_the_guard)
{
    for (size_t bytes = KIB(63); bytes < KIB(200); bytes += KIB(16))
        expect_overflow(use_frame_and_alloca, bytes);
}

#if !UNDER_SANITIZER /* whose runtimes keep buffers elsewhere, or write to them */
GREEN_TEST(m2_unused_buffer_takes_no_memory)
{
    enum { BUFFER_SIZE = 192 << 10, SMALLEST_PAGE = 4 << 10, PROBE_INTERVAL = 64 << 10 };

    volatile char buffer[BUFFER_SIZE];
    touch(buffer);
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char is_resident[BUFFER_SIZE / SMALLEST_PAGE] = {0};
    EXPECT_EQ(mincore((void *)((uintptr_t)buffer / page * page), BUFFER_SIZE, is_resident), 0);
    int resident = 0;
    for (size_t i = 0; i < sizeof is_resident; i++)
        resident += is_resident[i] & 1;
    EXPECT(resident <= BUFFER_SIZE / PROBE_INTERVAL + 2);
}
#endif
