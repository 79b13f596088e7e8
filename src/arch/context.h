/* Switching between stacks.
 *
 * The switch is inline assembly that clobbers every register, so the compiler saves only what is live, and no
 * return crosses it. A context's stack pointer is stored last, after the switch has left that stack: whoever
 * reads a pointer that is not NULL may resume the context on any OS thread.
 *
 * A profiler's signal may unwind the stack at any instruction. The unwind tables therefore say that the switch has no
 * caller, and a new stack starts with a null return address. */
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

#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define IF_UNWIND_TABLES(directives) directives
#else
#define IF_UNWIND_TABLES(directives) ""
#endif

/* These two macros go around the instructions during which the registers belong to no frame. They emit no code. */
#define CONTEXT_HIDE_FRAME IF_UNWIND_TABLES(".cfi_remember_state\n\t" CONTEXT_PLAIN_FRAME CONTEXT_NO_CALLER)
#define CONTEXT_SHOW_FRAME IF_UNWIND_TABLES(".cfi_restore_state\n\t")

/* Each defines context_first_frame, context_jump, context_abandon, CONTEXT_PLAIN_FRAME, CONTEXT_NO_CALLER and
 * THREAD_LOCAL_READ. */
#if defined(__x86_64__)
#include "arch/context_x86_64.h"
#elif defined(__aarch64__)
#include "arch/context_aarch64.h"
#else
#error "libcml runs on x86-64 and AArch64"
#endif

/* The first function on a stack. The function gets its own context, calls context_begin, and ends by context_leave. */
typedef void ContextEntry(Context *context);

/* The stack reaches from bottom up to top, which is a multiple of 16. */
INLINE void context_prepare(Context *context, ContextEntry *entry, const char *bottom, void *top)
{
    store_relaxed(&context->stack_pointer, context_first_frame(top));
    context->resume_at = (uintptr_t)entry;
    context->frame_pointer = NULL;
    (void)bottom;
    IF_ADDRESS_SANITIZER(context->stack_bottom = bottom; context->stack_size = (size_t)((char *)top - bottom));
}

INLINE void context_begin(void)
{
    __asm__ volatile(IF_UNWIND_TABLES(CONTEXT_NO_CALLER)); /* ends backtraces here */
    IF_ADDRESS_SANITIZER(__sanitizer_finish_switch_fiber(NULL, NULL, NULL));
}

INLINE bool context_is_saved(const Context *context)
{
    return load_acquire(&context->stack_pointer) != NULL;
}

/* Marks a context as running, and returns its stack pointer. */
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
    /* The sanitizer tells a stack's bounds only on leaving that stack, so pretend to leave and come back. */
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
    /* The context is taken first, since AddressSanitizer poisons the temporaries of an unoptimised build as they leave
     * their scope. */
    void *stack_pointer = context_take(to);
    IF_ADDRESS_SANITIZER(__asan_handle_no_return();
                         __sanitizer_start_switch_fiber(NULL, to->stack_bottom, to->stack_size));
    context_abandon(to, stack_pointer);
    __builtin_unreachable();
}

#endif
