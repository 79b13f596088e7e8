/* Switching between stacks.
 *
 * The switch is inline assembly that clobbers every register, so the compiler saves only what is live, and no
 * return crosses it. A context's stack pointer is stored last, after the switch has left that stack: whoever
 * reads a pointer that is not NULL may resume the context on any OS thread. */
#ifndef ARCH_CONTEXT_H
#define ARCH_CONTEXT_H

#include "base/sanitizer.h"

/* The assembly knows the first three offsets. */
typedef struct {
    void *_Atomic stack_pointer; /* NULL while the context runs; the switch's release pairs with context_is_saved */
    uintptr_t resume_at;
    void *frame_pointer;
    IF_ADDRESS_SANITIZER(const void *stack_bottom; size_t stack_size;)
} Context;

/* Each defines context_jump, context_abandon, CONTEXT_ENTRY_OFFSET, CONTEXT_NO_CALLER and THREAD_LOCAL_READ. */
#if defined(__x86_64__)
#include "arch/context_x86_64.h"
#elif defined(__aarch64__)
#include "arch/context_aarch64.h"
#else
#error "libcml runs on x86-64 and AArch64"
#endif

/* The first function on a stack. It gets its own context, calls context_begin, and ends by context_leave. */
typedef void ContextEntry(Context *context);

/* The stack reaches from bottom up to top, which is a multiple of 16. */
INLINE void context_prepare(Context *context, ContextEntry *entry, const char *bottom, void *top)
{
    store_relaxed(&context->stack_pointer, (char *)top - CONTEXT_ENTRY_OFFSET);
    context->resume_at = (uintptr_t)entry;
    context->frame_pointer = NULL;
    (void)bottom;
    IF_ADDRESS_SANITIZER(context->stack_bottom = bottom; context->stack_size = (size_t)((char *)top - bottom));
}

INLINE void context_begin(void)
{
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    __asm__ volatile(CONTEXT_NO_CALLER); /* ends backtraces here */
#endif
    IF_ADDRESS_SANITIZER(__sanitizer_finish_switch_fiber(NULL, NULL, NULL));
}

INLINE bool context_is_saved(const Context *context)
{
    return load_acquire(&context->stack_pointer) != NULL;
}

/* Marks a context as running, and gives its stack pointer. */
INLINE void *context_take(Context *context)
{
    void *stack_pointer = load_relaxed(&context->stack_pointer);
    store_relaxed(&context->stack_pointer, NULL);
    return stack_pointer;
}

/* Saves the caller in `from` and resumes `to`, which is saved or prepared. */
INLINE void context_switch(Context *from, Context *to)
{
#ifdef CML_SANITIZE_ADDRESS
    /* The sanitizer tells a stack's bounds only on leaving it, so pretend to leave and come back. */
    void *fake_stack = NULL;
    __sanitizer_start_switch_fiber(&fake_stack, NULL, 0);
    __sanitizer_finish_switch_fiber(fake_stack, &from->stack_bottom, &from->stack_size);
    __sanitizer_start_switch_fiber(&fake_stack, to->stack_bottom, to->stack_size);
#endif
    context_jump(from, to, context_take(to));
    IF_ADDRESS_SANITIZER(__sanitizer_finish_switch_fiber(fake_stack, NULL, NULL));
}

/* Resumes `to` and abandons the caller's stack. */
INLINE _Noreturn void context_leave(Context *to)
{
    IF_ADDRESS_SANITIZER(__asan_handle_no_return();
                         __sanitizer_start_switch_fiber(NULL, to->stack_bottom, to->stack_size));
    context_abandon(to, context_take(to));
    __builtin_unreachable();
}

#endif
