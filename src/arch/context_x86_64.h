/* The x86-64 part of context.h. */
#ifndef ARCH_CONTEXT_X86_64_H
#define ARCH_CONTEXT_X86_64_H

/* DW_CFA_def_cfa rsp, 0: a realigned frame's own rule would have the unwinder load through rbp. The directive is
 * spelled in bytes, since clang's assembler does not restore its own idea of the offset. */
#define CONTEXT_PLAIN_FRAME ".cfi_escape 0x0c, 7, 0\n\t"
#define CONTEXT_NO_CALLER ".cfi_undefined rip\n\t"

/* Reads an initial-exec variable afresh: the compiler would keep its address across a switch. */
#define THREAD_LOCAL_READ(variable, out) \
    __asm__ volatile("movq " #variable "@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(out) : : "memory")

#ifdef __AVX512F__
#define CONTEXT_WIDE_REGISTERS                                                                                    \
    , "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27", \
        "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7"
#else
#define CONTEXT_WIDE_REGISTERS
#endif

#ifdef __APX_F__
#define CONTEXT_APX_REGISTERS \
    , "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31"
#else
#define CONTEXT_APX_REGISTERS
#endif

/* Returns the stack pointer with which a function starts on a new stack, below a null return address. */
INLINE void *context_first_frame(void *top)
{
    uintptr_t *return_address = (uintptr_t *)top - 1;
    *return_address = 0;
    return return_address;
}

INLINE void context_jump(Context *from, Context *to, void *stack_pointer)
{
    /* clang-format off */
    __asm__ volatile("leaq 1f(%%rip), %%rax\n\t"
                     "movq %%rax, 8(%%rsi)\n\t"
                     "movq %%rbp, 16(%%rsi)\n\t"
                     "movq %%rsp, %%rax\n\t"
                     CONTEXT_HIDE_FRAME
                     "movq %%rdx, %%rsp\n\t"
                     "movq %%rax, (%%rsi)\n\t"
                     "movq 16(%%rdi), %%rbp\n\t"
                     "jmpq *8(%%rdi)\n"
                     "1:\n\t"
                     CONTEXT_SHOW_FRAME
                     "endbr64"
                     : "+S"(from), "+D"(to), "+d"(stack_pointer)
                     :
                     : "rax", "rbx", "rcx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
                       "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
                       "xmm13", "xmm14", "xmm15", "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)",
                       "cc", "memory" CONTEXT_WIDE_REGISTERS CONTEXT_APX_REGISTERS);
    /* clang-format on */
}

/* The second half of context_jump. */
INLINE void context_abandon(Context *to, void *stack_pointer)
{
    /* clang-format off */
    __asm__ volatile(CONTEXT_HIDE_FRAME
                     "movq %1, %%rsp\n\t"
                     "movq 16(%%rdi), %%rbp\n\t"
                     "jmpq *8(%%rdi)\n\t"
                     CONTEXT_SHOW_FRAME
                     :
                     : "D"(to), "d"(stack_pointer)
                     : "memory");
    /* clang-format on */
}

#endif
