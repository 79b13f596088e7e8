/* A pause: waiting for a timer instead of a gate, for a call whose readiness the kernel does not announce. */
#ifndef REACTOR_PAUSE_H
#define REACTOR_PAUSE_H

#include "reactor/operation.h"

/* A Source.enrol for an Operation. Pokes the thread at `until`; if `until` is 0, the offer waits at the gate. */
bool cml_pause_enrol(Host *host, Offer *offer, cml_time until);

/* The Source.withdraw that goes with cml_pause_enrol. */
void cml_pause_withdraw(Host *host, Offer *offer);

#endif
