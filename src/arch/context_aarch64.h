/* The AArch64 part of context.h. */
#ifndef ARCH_CONTEXT_AARCH64_H
#define ARCH_CONTEXT_AARCH64_H

#define CONTEXT_PLAIN_FRAME "" /* no frame's rule makes the unwinder load from memory */
#define CONTEXT_NO_CALLER ".cfi_undefined x30\n\t"

/* Reads an initial-exec variable afresh: the compiler would keep its address across a switch. */
#define THREAD_LOCAL_READ(variable, out)                               \
    __asm__ volatile("adrp %0, :gottprel:" #variable "\n\t"            \
                     "ldr %0, [%0, #:gottprel_lo12:" #variable "]\n\t" \
                     "mrs x16, tpidr_el0\n\t"                          \
                     "ldr %0, [x16, %0]"                               \
                     : "=r"(out)                                       \
                     :                                                 \
                     : "x16", "memory")

/* The clobbers of v0 to v31 cover SVE's vectors, but not its predicates. */
#ifdef __ARM_FEATURE_SVE
#define CONTEXT_SVE_REGISTERS \
    , "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9", "p10", "p11", "p12", "p13", "p14", "p15"
#else
#define CONTEXT_SVE_REGISTERS
#endif

/* Returns the stack pointer with which a function starts on a new stack. The switch zeroes the return address. */
INLINE void *context_first_frame(void *top)
{
    return top;
}

/* A branch through x16 may land on "bti c" (hint 34), with which functions begin too. */
INLINE void context_jump(Context *from, Context *to, void *stack_pointer)
{
    register Context *x0 __asm__("x0") = to;
    register Context *x1 __asm__("x1") = from;
    register void *x2 __asm__("x2") = stack_pointer;
    /* clang-format off */
    __asm__ volatile("adr x16, 1f\n\t"
                     "stp x16, x29, [x1, #8]\n\t"
                     "mov x17, sp\n\t"
                     CONTEXT_HIDE_FRAME
                     "mov sp, x2\n\t"
                     "stlr x17, [x1]\n\t"
                     "ldp x16, x29, [x0, #8]\n\t"
                     "mov x30, xzr\n\t"
                     "br x16\n"
                     "1:\n\t"
                     CONTEXT_SHOW_FRAME
                     "hint #34"
                     : "+r"(x0), "+r"(x1), "+r"(x2)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                       "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30", "v0", "v1",
                       "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16",
                       "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30",
                       "v31", "cc", "memory" CONTEXT_SVE_REGISTERS);
    /* clang-format on */
}

/* The second half of context_jump. */
INLINE void context_abandon(Context *to, void *stack_pointer)
{
    register Context *x0 __asm__("x0") = to;
    /* clang-format off */
    __asm__ volatile(CONTEXT_HIDE_FRAME
                     "mov sp, %1\n\t"
                     "ldp x16, x29, [x0, #8]\n\t"
                     "mov x30, xzr\n\t"
                     "br x16\n\t"
                     CONTEXT_SHOW_FRAME
                     :
                     : "r"(x0), "r"(stack_pointer)
                     : "memory");
    /* clang-format on */
}

#endif
