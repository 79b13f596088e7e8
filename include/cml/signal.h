/* Signals as events. Subscribing and waiting return CML_NO_RUN outside a run. */
#ifndef CML_SIGNAL_H
#define CML_SIGNAL_H

#include "event.h"

/* A subscription to signals. It is a counted object, and ends at cml_close or the last release. */
typedef struct cml_signals cml_signals;

/* Subscribes to the signals; the caller releases the subscription. Every subscription receives each of its signals,
 * whichever OS thread they reach. A signal's previous action is restored when no subscription or dump_signal needs it,
 * unless the program has since installed another. Returns -EINVAL for a signal that cannot be caught or that reports a
 * fault, such as SIGSEGV. Never waits. */
CML_API_ int cml_signals_open(cml_signals **out, const int *numbers, size_t count) CML_CHECKED_;

/* Waits for a signal that has arrived since the subscription began, and returns its number. Pending signals of one
 * number count as one. Returns CML_CLOSED after cml_close. */
CML_API_ int cml_signal_wait(cml_signals *signals) CML_CHECKED_;

/* cml_signal_wait as an event. If the event is not chosen, the signal stays pending. */
CML_API_ cml_event cml_on_signal(cml_signals *signals) CML_CHECKED_;

#endif
