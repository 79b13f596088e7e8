/* Returning from a function by an indirect jump.
 *
 * A processor predicts that a return goes back to the latest call. After a switch that call is another thread's, and
 * the wrong guess costs a third of a hand-off. An indirect jump is predicted from the path that led to it instead. */
#ifndef ARCH_RETURNS_H
#define ARCH_RETURNS_H

#include <cml.h>

#include "arch/context.h"

/* AArch64 goes without, since its landing pads forbid a jump to a return address. So does clang, which makes no tail
 * call from a function that has let the address of a local out. */
#if defined(__x86_64__) && !defined(__clang__) && defined(__OPTIMIZE__) && __has_attribute(no_stack_protector)
enum { RETURNS_BY_JUMP = !SANITIZED };

/* clang-format off */
#define DEFINE_RETURN_BY_JUMP(name, Type)                                                                              \
    __attribute__((naked, unused, no_stack_protector, no_instrument_function, no_profile_instrument_function))         \
    static Type name(__attribute__((unused)) Type result)                                                              \
    {                                                                                                                  \
        __asm__("movq %rdi, %rax\n\t"                                                                                  \
                "movq %rsi, %rdx\n\t"                                                                                  \
                "popq %rcx\n\t"                                                                                        \
                IF_UNWIND_TABLES(".cfi_def_cfa_offset 0\n\t.cfi_register rip, rcx\n\t")                                \
                "notrack jmpq *%rcx");                                                                                 \
    }
/* clang-format on */
#else
enum { RETURNS_BY_JUMP = false };

#define DEFINE_RETURN_BY_JUMP(name, Type) \
    INLINE Type name(Type result)         \
    {                                     \
        return result;                    \
    }
#endif

/* Each returns its argument. Where the compiler makes it a tail call, the calling function returns by a jump. */
DEFINE_RETURN_BY_JUMP(jump_with_status, int)
DEFINE_RETURN_BY_JUMP(jump_with_result, ssize_t)
DEFINE_RETURN_BY_JUMP(jump_with_choice, cml_choice)

#endif
