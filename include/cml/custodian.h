/* Custodians: owners of things that must be closed and released, however the code that made them ends. */
#ifndef CML_CUSTODIAN_H
#define CML_CUSTODIAN_H

#include "base.h"

/* An owner of things and of child custodians. A counted object. */
typedef struct cml_custodian cml_custodian;

/* Returns a new child of the current custodian. The caller releases the child, which does not shut it down. Returns
 * NULL without memory, or outside a run. */
CML_API_ cml_custodian *cml_custodian_new(void);

/* Returns the root custodian of the caller's run, or NULL outside a run. The caller borrows the root until the run
 * ends. A thread that serves everybody belongs under the root, whichever request starts it: see cml_spawn_options. */
CML_API_ cml_custodian *cml_custodian_root(void);

/* Closes the owned descriptors, calls the hooks and shuts down the children, newest first. The owned things are
 * released once no thread uses the custodian. A shutdown stops no thread, and a second call returns at once. */
CML_API_ void cml_custodian_shutdown(cml_custodian *custodian);

/* Calls fn(arg) with the custodian current, and returns fn's result. Returns CML_NO_RUN outside a run. */
CML_API_ int cml_with_custodian(cml_custodian *custodian, cml_fn *fn, void *arg);

/* Calls fn(arg) under a new custodian that is shut down however fn is left, and returns fn's result. Returns CML_NO_RUN
 * outside a run. */
CML_API_ int cml_contained(cml_fn *fn, void *arg);

/* Hands the caller's reference to the current custodian, and returns the object. Without memory, or outside a run,
 * releases the object and returns NULL. */
#define cml_own(object) CML_LIKE_(cml_own_raw, object)

/* As cml_own, for anything that release(thing) disposes of. */
CML_API_ void *cml_own_with(void *thing, void (*release)(void *));

/* Has the current custodian call hook(arg) at its shutdown, or at once if the shutdown has begun. Returns CML_NO_RUN
 * outside a run. */
CML_API_ int cml_at_shutdown(void (*hook)(void *), void *arg) CML_CHECKED_;

CML_API_ void *cml_own_raw(void *object);

#endif
