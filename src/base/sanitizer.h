/* What the sanitizers need to be told. In an ordinary build these functions are empty.
 *
 * ThreadSanitizer does not look at the library's own code: its locks would order every green thread on a worker,
 * and hide the program's races. The sanitizer is told only the orderings that users may rely on. */
#ifndef BASE_SANITIZER_H
#define BASE_SANITIZER_H

#include "base/compiler.h"

#ifdef CML_SANITIZE_ADDRESS
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define IF_ADDRESS_SANITIZER(...) __VA_ARGS__
#else
#define IF_ADDRESS_SANITIZER(...)
#endif

#ifdef CML_SANITIZE_THREAD
#include <sanitizer/tsan_interface.h>
#define IF_THREAD_SANITIZER(...) __VA_ARGS__
/* The sanitizer's runtime has these functions, but no header declares them. */
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *address, size_t size, const char *why);
#else
#define IF_THREAD_SANITIZER(...)
#endif

enum { SANITIZED = 0 IF_ADDRESS_SANITIZER(+1) IF_THREAD_SANITIZER(+1) };

/* What the caller has done so far happens before whatever follows a later race_acquire of the same address. */
INLINE void race_release(const void *address)
{
    (void)address;
    IF_THREAD_SANITIZER(__tsan_release((void *)(uintptr_t)address));
}

INLINE void race_acquire(const void *address)
{
    (void)address;
    IF_THREAD_SANITIZER(__tsan_acquire((void *)(uintptr_t)address));
}

/* These two functions go around libc calls on memory that the library orders by its own means. */
INLINE void race_ignore_begin(void)
{
    IF_THREAD_SANITIZER(AnnotateIgnoreWritesBegin(__FILE__, __LINE__));
}

INLINE void race_ignore_end(void)
{
    IF_THREAD_SANITIZER(AnnotateIgnoreWritesEnd(__FILE__, __LINE__));
}

/* For an OS thread's own variable, which its green threads use in turn. */
INLINE void race_allow(const void *address, size_t size)
{
    (void)address;
    (void)size;
    IF_THREAD_SANITIZER(AnnotateBenignRaceSized(__FILE__, __LINE__, address, size, "belongs to the worker"));
}

/* A fiber is ThreadSanitizer's identity for a green thread. A new fiber is ordered after its maker's work. */
INLINE void *fiber_new(void)
{
    IF_THREAD_SANITIZER(return __tsan_create_fiber(0));
    return NULL;
}

INLINE void *fiber_current(void)
{
    IF_THREAD_SANITIZER(return __tsan_get_current_fiber());
    return NULL;
}

INLINE void fiber_enter(void *fiber)
{
    (void)fiber;
    IF_THREAD_SANITIZER(__tsan_switch_to_fiber(fiber, __tsan_switch_to_fiber_no_sync));
}

INLINE void fiber_free(void *fiber)
{
    (void)fiber;
    IF_THREAD_SANITIZER(__tsan_destroy_fiber(fiber));
}

#endif
