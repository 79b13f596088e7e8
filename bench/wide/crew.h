/* A shape's partner threads, green or pthreads, and the parts that they often play. */
#ifndef WIDE_CREW_H
#define WIDE_CREW_H

#include "shape.h"

struct crew {
    cml_group *group;      /* the green members; NULL in a crew of pthreads */
    struct member *newest; /* the pthreads, as a list */
};

struct crew crew_new(bool green);

/* Starts fn(arg). arg must last until crew_join. */
void crew_start(struct crew *crew, cml_fn *fn, void *arg);

/* Waits for the members and frees the crew. A member's error ends the process. */
void crew_join(struct crew *crew);

/* A channel, and how many values each thread that is given it should move. */
struct stream {
    int_chan values;
    int64_t count;
};

/* Sends 0, 1, ... on a struct stream. */
int stream_send(void *arg);

/* Receives from a struct stream, and checks that 0, 1, ... came. */
int stream_recv(void *arg);

/* The two rendezvous channels of a ping-pong. */
struct rally {
    int_chan ping, pong;
    int64_t rounds;
};

struct rally rally_new(int64_t rounds);
void rally_free(struct rally *rally);

/* The two ends of a struct rally. */
int rally_serve(void *arg);
int rally_answer(void *arg);

#endif
