/* Custodians, which close and release resources however the code that created them ends. */
#ifndef CML_CUSTODIAN_H
#define CML_CUSTODIAN_H

#include "base.h"

/* A counted object that owns resources and child custodians. */
typedef struct cml_custodian cml_custodian;

/* Returns a new child of the current custodian, or NULL without memory or outside a run. The caller releases the child;
 * that does not shut the child down. */
CML_API_ cml_custodian *cml_custodian_new(void);

/* Returns the root custodian of the caller's run, or NULL outside a run. The caller borrows the root until the run
 * ends. Spawn a thread that serves all requests under the root; see cml_spawn_options. */
CML_API_ cml_custodian *cml_custodian_root(void);

/* Closes the owned descriptors, calls the hooks and shuts down the children, newest first. Owned objects are released
 * once no thread uses the custodian. A shutdown stops no thread, and a second call returns at once. */
CML_API_ void cml_custodian_shutdown(cml_custodian *custodian);

/* Calls fn(arg) with this as the current custodian, and returns fn's result, or CML_NO_RUN outside a run. */
CML_API_ int cml_with_custodian(cml_custodian *custodian, cml_fn *fn, void *arg);

/* Calls fn(arg) under a new custodian that is shut down however fn ends. Returns fn's result, or CML_NO_RUN outside a
 * run. */
CML_API_ int cml_contained(cml_fn *fn, void *arg);

/* Transfers the caller's reference to the current custodian, and returns the object. Without memory or outside a run,
 * releases the object and returns NULL. */
#define cml_own(object) CML_LIKE_(cml_own_raw, object)

/* Like cml_own, for anything that release(thing) frees. */
CML_API_ void *cml_own_with(void *thing, void (*release)(void *));

/* Makes the current custodian call hook(arg) at its shutdown, or at once if the shutdown has begun. Returns CML_NO_RUN
 * outside a run. */
CML_API_ int cml_at_shutdown(void (*hook)(void *), void *arg) CML_CHECKED_;

CML_API_ void *cml_own_raw(void *object);

#endif
