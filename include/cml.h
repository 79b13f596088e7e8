/* libcml: Concurrent ML for C, on all cores. This is the one header that programs include.
 *
 * A "wait" is a call that may block. Besides the statuses in its own comment, each wait can give
 * CML_CANCELED or CML_TIMEOUT, and has then had no effect. Any call gives -EINVAL for a NULL object or
 * function and -ENOMEM without memory. A call works on any OS thread unless it "needs a run".
 *
 * Names that end in _raw or in an underscore serve the macros: do not use them directly. */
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
