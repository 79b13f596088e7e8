/* A trace in the JSON format of Chrome, which Perfetto reads. All runs of the process share one file. */
#ifndef DEBUG_TRACE_H
#define DEBUG_TRACE_H

#include "debug/json.h"
#include "sched/thread.h"

enum {
    OUTSIDE_TRACK = 1,
    TRACK_BUFFER_SIZE = 64 << 10, /* spreads the cost of a write over hundreds of turns */
};

/* The turns of one worker that have yet to be written. Only that worker touches a Track. */
typedef struct {
    uint32_t number, run;
    uint32_t arrows;
    int process;
    cml_time flushed_at;
    /* The present turn. The texts are copies, since the thread may end during the turn. */
    cml_time began;
    Waker waker;
    char name[JSON_TEXT_SIZE], site[JSON_TEXT_SIZE];
    size_t length;
    char events[TRACK_BUFFER_SIZE];
} Track;

/* These two functions go around a run. While one run has the file open, other runs share that file whatever their path;
 * a later run with the same path appends. Where another process is writing there, the file is PATH.PID. Returns 0 or
 * -errno. */
int cml_trace_open(const char *path);
void cml_trace_close(void);

/* `first` is the track of the run's first worker, or NULL for the first worker itself. */
void cml_track_init(Track *track, const Track *first, unsigned worker);
void cml_track_flush(Track *track);

/* The name and the site may be NULL. */
void cml_track_begin_turn(Track *track, const char *name, const char *site, Waker waker);
void cml_track_end_turn(Track *track);

#endif
