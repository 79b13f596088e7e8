/* Each write ends with the closing brackets, and the next write overwrites them. So the file is whole even if the
 * process ends abruptly. */
#include "debug/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/descriptors.h"
#include "os/fork.h"

#define TRAILER "\n]}\n"
#define FLUSH_PERIOD CML_MS(100) /* bounds what a crash loses of a busy worker's trace */

/* The format counts in microseconds. */
#define TIME_FORMAT "%" PRId64 ".%03d"
#define TIME_PARTS(time) (time) / 1000, (int)((time) % 1000)

enum { TRAILER_SIZE = sizeof TRAILER - 1, LONGEST_TURN_TEXT = 2 * JSON_TEXT_SIZE + 1024 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the file */
static struct {
    char path[PATH_MAX];
    int fd;
    unsigned users;
    off_t end; /* where the trailer begins */
    bool has_failed;
} file;

static _Atomic uint32_t run_count, track_count = OUTSIDE_TRACK;

IN_FORKED_CHILD(forget_file)
{
    pthread_mutex_init(&mutex, NULL);
    if (file.users > 0)
        close(file.fd);
    file.users = 0;
    file.path[0] = '\0';
}

static int write_at(const char *text, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        const ssize_t written = pwrite(file.fd, text + done, length - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX_OF(written, 0);
    }
    return CML_OK;
}

/* The text has room for the trailer. */
static int append(char *text, size_t length)
{
    memcpy(text + length, TRAILER, sizeof TRAILER);
    CML_TRY(write_at(text, length + TRAILER_SIZE, file.end));
    file.end += (off_t)length;
    return CML_OK;
}

static int begin_file(void)
{
    char text[256];
    const int length = snprintf(text, sizeof text,
                                "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,"
                                "\"name\":\"thread_name\",\"args\":{\"name\":\"outside threads\"}}",
                                getpid(), OUTSIDE_TRACK);
    file.end = 0;
    return ftruncate(file.fd, 0) == 0 || errno == EINVAL ? append(text, (size_t)length) : -errno;
}

static int open_file(const char *path)
{
    /* Opening a pipe must not wait for a reader. */
    file.fd = cml_fd_open(path, O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
    CML_TRY(file.fd);
    if (flock(file.fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(file.fd);
        return -EBUSY;
    }
    file.has_failed = false;
    if (strcmp(path, file.path) == 0 && lseek(file.fd, 0, SEEK_END) == file.end + TRAILER_SIZE)
        return CML_OK;
    (void)snprintf(file.path, sizeof file.path, "%s", path);
    const int status = begin_file();
    if (status < 0)
        close(file.fd);
    return status;
}

/* A child inherits the variable, and must not write over its parent's trace. */
static int open_free_file(const char *path)
{
    const int status = open_file(path);
    char own[PATH_MAX];
    return status == -EBUSY && snprintf(own, sizeof own, "%s.%d", path, getpid()) < (int)sizeof own ? open_file(own)
                                                                                                    : status;
}

int cml_trace_open(const char *path)
{
    pthread_mutex_lock(&mutex);
    const int status = file.users == 0 ? open_free_file(path) : CML_OK;
    file.users += status == CML_OK;
    pthread_mutex_unlock(&mutex);
    return status;
}

void cml_trace_close(void)
{
    pthread_mutex_lock(&mutex);
    if (--file.users == 0) {
        flock(file.fd, LOCK_UN); /* a child that has yet to exec may share the descriptor */
        close(file.fd);
    }
    pthread_mutex_unlock(&mutex);
}

/* Cuts the file back to its last complete state, and ends the trace. */
static void give_up(int status)
{
    file.has_failed = true;
    if (write_at(TRAILER, TRAILER_SIZE, file.end) == CML_OK)
        (void)!ftruncate(file.fd, file.end + TRAILER_SIZE);
    (void)fprintf(stderr, "libcml: the trace in %s stops here: %s\n", file.path, cml_strerror(status));
}

void cml_track_flush(Track *track)
{
    race_ignore_begin();
    pthread_mutex_lock(&mutex);
    const int status = file.has_failed ? CML_OK : append(track->events, track->length);
    if (status < 0)
        give_up(status);
    pthread_mutex_unlock(&mutex);
    race_ignore_end();
    track->length = 0;
    track->flushed_at = clock_now();
}

/* The format describes the fields that follow the phase and the place. */
__attribute__((format(printf, 5, 6))) static void add_event(Track *track, char phase, uint32_t on_track, cml_time at,
                                                            const char *format, ...)
{
    race_ignore_begin();
    char *end = track->events + track->length;
    end += sprintf(end, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%" PRIu32 ",\"ts\":" TIME_FORMAT ",", phase,
                   track->process, on_track, TIME_PARTS(at));
    va_list arguments;
    va_start(arguments, format);
    end += vsprintf(end, format, arguments);
    va_end(arguments);
    *end++ = '}';
    track->length = (size_t)(end - track->events);
    race_ignore_end();
}

void cml_track_init(Track *track, const Track *first, unsigned worker)
{
    track->number = atomic_fetch_add(&track_count, 1) + 1;
    track->run = first ? first->run : atomic_fetch_add(&run_count, 1) + 1;
    track->arrows = 0;
    track->process = getpid();
    track->flushed_at = clock_now();
    track->length = 0;
    add_event(track, 'M', track->number, 0,
              "\"name\":\"thread_name\",\"args\":{\"name\":\"run %" PRIu32 ", worker %u\"}", track->run, worker);
}

void cml_track_begin_turn(Track *track, const char *name, const char *site, Waker waker)
{
    cml_json_escape(track->site, site ? site : "");
    cml_json_escape(track->name, name ? name : site ? site : "thread");
    track->waker = waker;
    track->began = clock_now();
}

/* Each end of an arrow attaches to the enclosing slice. */
static void add_arrow(Track *track)
{
    const Waker waker = track->waker;
    if (waker.track == OUTSIDE_TRACK)
        add_event(track, 'X', waker.track, waker.at, "\"dur\":0.001,\"name\":\"wake\"");
    const uint64_t id = (uint64_t)track->number << 32 | ++track->arrows;
    add_event(track, 's', waker.track, waker.at, "\"cat\":\"wake\",\"name\":\"wake\",\"id\":%" PRIu64, id);
    add_event(track, 'f', track->number, track->began,
              "\"cat\":\"wake\",\"name\":\"wake\",\"bp\":\"e\",\"id\":%" PRIu64, id);
}

void cml_track_end_turn(Track *track)
{
    const cml_time now = clock_now();
    add_event(track, 'X', track->number, track->began,
              "\"dur\":" TIME_FORMAT ",\"name\":\"%s\",\"args\":{\"spawned at\":\"%s\"}",
              TIME_PARTS(now - track->began), track->name, track->site);
    if (track->waker.track != 0)
        add_arrow(track);
    if (track->length > sizeof track->events - LONGEST_TURN_TEXT || now - track->flushed_at > FLUSH_PERIOD)
        cml_track_flush(track);
}
