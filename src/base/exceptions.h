/* C++ exceptions, for a library that does not link a C++ runtime.
 *
 * That runtime records the exceptions in flight for each OS thread. Here the record is empty at every switch: whoever
 * leaves its stack with something in the record takes the contents along, and restores them on resuming. */
#ifndef BASE_EXCEPTIONS_H
#define BASE_EXCEPTIONS_H

#include <unwind.h>

#include "base/compiler.h"

/* The Itanium C++ ABI's __cxa_eh_globals. */
typedef struct {
    void *caught; /* the innermost exception that is being handled */
    unsigned uncaught;
} Exceptions;

__attribute__((weak, visibility("default"))) Exceptions *__cxa_get_globals(void);

/* Whether the process has a C++ runtime. Constant. */
INLINE bool exceptions_exist(void)
{
    return unlikely(__cxa_get_globals != NULL);
}

/* Returns the calling OS thread's record. Without a C++ runtime that is a record which stays empty. */
INLINE Exceptions *exceptions_record(void)
{
    static Exceptions none;
    return exceptions_exist() ? __cxa_get_globals() : &none;
}

INLINE bool exceptions_are_in_flight(const Exceptions *record)
{
    return unlikely((uintptr_t)record->caught | record->uncaught);
}

/* Empties the record, and returns its contents. */
INLINE Exceptions exceptions_take(Exceptions *record)
{
    const Exceptions taken = *record;
    if (exceptions_are_in_flight(record))
        *record = (Exceptions){NULL, 0};
    return taken;
}

/* Restores what exceptions_take returned. The record must be empty. */
INLINE void exceptions_put_back(Exceptions *record, Exceptions exceptions)
{
    if (exceptions_are_in_flight(&exceptions))
        *record = exceptions;
}

/* A personality routine that ends the search for a handler, at which the C++ runtime calls std::terminate. */
HIDDEN _Unwind_Reason_Code cml_refuse_exception(int version, _Unwind_Action actions);

/* Precedes a call of a user's function that must not be left by an exception, and adds no instruction. The macro marks
 * the whole frame, so the function that has the frame must be NOINLINE. 0x1b is a signed 32-bit offset. The operand
 * shows the reference to a link-time optimiser, which would not take the routine from the archive otherwise. */
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define REFUSE_EXCEPTIONS() \
    __asm__ volatile(".cfi_personality 0x1b, cml_refuse_exception" : : "X"(cml_refuse_exception))
#else
#define REFUSE_EXCEPTIONS() ((void)0) /* without unwind tables, no exception passes any frame */
#endif

#endif
