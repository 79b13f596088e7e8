/* The work, which is to count the primes in blocks of numbers. Nothing here knows where a job comes from. */
#ifndef WORK_H
#define WORK_H

#include <cml.h>

enum { BLOCK_SIZE = 100000, MOST_BLOCKS = 1000000 };

typedef struct {
    int block, primes;
} Result;

typedef cml_chan(Result) Results;

typedef struct {
    int block;     /* the numbers from block * BLOCK_SIZE on */
    Results reply; /* must outlast the workers */
} Job;

typedef cml_chan(Job) Jobs;

/* Starts workers, which run until the group is canceled, and stores their channel. The current custodian owns it. */
int workers_start(Jobs *out, cml_group *group, int count);

/* Adds up the results of the blocks from 0 on. */
typedef struct {
    int blocks, missing;
    bool *is_counted;
    long long primes;
} Tally;

/* The current custodian owns the tally's memory. */
int tally_start(Tally *tally, int blocks);

/* Ignores a result that has come before, or belongs to no block of the tally. */
void tally_add(Tally *tally, Result result);

void tally_print(const Tally *tally);

#endif
