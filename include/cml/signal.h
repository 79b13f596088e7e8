/* Signals as events. */
#ifndef CML_SIGNAL_H
#define CML_SIGNAL_H

#include "event.h"

/* A subscription to some signals: a counted object, which cml_close or the last release ends. */
typedef struct cml_signals cml_signals;

/* Subscribes to the signals; the caller releases the subscription. Each subscription gets each of its signals, on
 * whichever OS thread that arrives. A signal's former action returns when no subscription or dump_signal wants it any
 * more, unless the program has installed another meanwhile. Gives -EINVAL for a signal that cannot be caught or that
 * reports a fault, such as SIGSEGV. Never waits. Needs a run. */
CML_API_ int cml_signals_open(cml_signals **out, const int *numbers, size_t count) CML_CHECKED_;

/* Waits for a signal that has come since the subscription began, and gives its number. Those of one number that nobody
 * has taken yet count as one. Gives CML_CLOSED after cml_close. Needs a run. */
CML_API_ int cml_signal_wait(cml_signals *signals) CML_CHECKED_;

/* cml_signal_wait as an event. If it loses, the signal stays pending. */
CML_API_ cml_event cml_on_signal(cml_signals *signals) CML_CHECKED_;

#endif
