/* The workers in other processes. A job is done at least once: it is acknowledged only after its result is stored, so a
 * crash in between has it done again. */
#ifndef REMOTE_H
#define REMOTE_H

#include "broker.h"
#include "work.h"

/* Starts threads that each bring one job at a time from the server to the channel, and its result back. They run until
 * the group is canceled. */
int couriers_start(Broker *broker, Jobs jobs, cml_group *group, int count);

/* Queues the tally's blocks as jobs, and waits for all of their results. */
int submit_remotely(Broker *broker, Tally *tally);

#endif
