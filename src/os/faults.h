/* The SIGSEGV handler. The handler lets the library inspect each fault, and then does what the former action would have
 * done. */
#ifndef OS_FAULTS_H
#define OS_FAULTS_H

#include "base/compiler.h"

/* Runs in the signal handler, with the lowest address that the failed access needed. The function need not return. */
typedef void FaultInspector(uintptr_t address);

/* Installs the handler, unless the program has replaced the handler with its own. Every call names the same inspector.
 */
void cml_faults_inspect(FaultInspector *inspector);

#endif
