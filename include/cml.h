/* libcml: Concurrent ML for C, on all cores. Programs include only cml.h.
 *
 * A "wait" is a call that may block; a "try" is not a wait. Any wait can return CML_CANCELED or CML_TIMEOUT, and has
 * then had no effect. Any call returns -EINVAL for a NULL object or function, and -ENOMEM if memory runs out. Calls
 * work on any OS thread, except that those which need a run return CML_NO_RUN outside one.
 *
 * Names that end in _raw or in an underscore are internal. */
#ifndef CML_H
#define CML_H

#include "cml/base.h"
#include "cml/batch.h"
#include "cml/broadcast.h"
#include "cml/call.h"
#include "cml/channel.h"
#include "cml/custodian.h"
#include "cml/debug.h"
#include "cml/event.h"
#include "cml/extend.h"
#include "cml/group.h"
#include "cml/io.h"
#include "cml/join.h"
#include "cml/mvar.h"
#include "cml/net.h"
#include "cml/process.h"
#include "cml/runtime.h"
#include "cml/scope.h"
#include "cml/signal.h"
#include "cml/stream.h"
#include "cml/sync.h"
#include "cml/thread.h"
#include "cml/version.h"

/* Last, since their macros take the names of functions. */
#include "cml/c_functions.h"
#include "cml/cxx_exceptions.h"

#endif
