/* The context switch keeps no shadow stack, so the ELF notes must claim none: SHSTK on x86-64, or GCS on AArch64. The
 * linker keeps a claim only if every object file makes it, so one honest file is enough.
 *
 * The CMake build passes flags under which the compiler makes no such claim. This file is for the amalgamation, whose
 * flags are the user's. gcc writes its note last, so this file writes the right note first, and then opens a note of no
 * known type, whose body reaches to the end of the section and so hides gcc's. */
#ifndef ARCH_ELF_NOTE_H
#define ARCH_ELF_NOTE_H

#if defined(__CET__) && (__CET__ & 2)
#define ELF_NOTE_PROPERTY "0xc0000002"  /* GNU_PROPERTY_X86_FEATURE_1_AND */
#define ELF_NOTE_FEATURES (__CET__ & 1) /* IBT */
#elif defined(__ARM_FEATURE_GCS_DEFAULT)
#define ELF_NOTE_PROPERTY "0xc0000000" /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
#ifdef __ARM_FEATURE_BTI_DEFAULT
#define ELF_NOTE_FEATURES 1 /* BTI */
#else
#define ELF_NOTE_FEATURES 0
#endif
#endif

#if defined(ELF_NOTE_PROPERTY) && defined(__clang__) /* whose note comes first */
#error "libcml keeps no shadow stack: compile it with -fcf-protection=branch or -mbranch-protection=pac-ret+bti"
#elif defined(ELF_NOTE_PROPERTY)
#include <cml.h>
/* clang-format off */
__asm__(".pushsection .note.gnu.property, \"a\"\n"
        ".balign 8\n"
        ".long 4, 16, 5\n" /* the sizes of the name and the body, and NT_GNU_PROPERTY_TYPE_0 */
        ".asciz \"GNU\"\n"
        ".long " ELF_NOTE_PROPERTY ", 4, " CML_QUOTE_(ELF_NOTE_FEATURES) ", 0\n"
        ".long 4, 2f - 1f, 0\n"
        ".asciz \"CML\"\n"
        "1:\n"
        ".subsection 1\n"
        "2:\n"
        ".popsection");
/* clang-format on */
#endif

#endif
