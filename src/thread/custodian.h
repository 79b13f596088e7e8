/* Custodians, as runs and spawning see them. */
#ifndef THREAD_CUSTODIAN_H
#define THREAD_CUSTODIAN_H

#include <cml.h>

/* A new one, with a reference and a use for the caller. The parent may be NULL. NULL without memory. */
cml_custodian *cml_custodian_make(cml_custodian *parent);

/* Adds a use to a custodian that the caller is using. */
void cml_custodian_share(cml_custodian *custodian);

/* Ends a use. The last may release what is owned, and so run users' callbacks. */
void cml_custodian_leave(cml_custodian *custodian);

/* Shuts down one from cml_custodian_make, and gives up its maker's use and reference. */
void cml_custodian_end(cml_custodian *custodian);

#endif
