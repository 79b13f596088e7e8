#include "reactor/watches.h"

#include "base/memory.h"

static bool make_room_for(Watches *watches, int fd)
{
    if ((size_t)fd < watches->capacity)
        return true;
    const size_t capacity = 2 * (size_t)fd + 1;
    Watch *larger = memory_new(0, capacity, sizeof *larger);
    if (!larger)
        return false;
    for (size_t i = 0; i < capacity; i++)
        larger[i] = i < watches->capacity ? watches->by_number[i] : (Watch){0};
    memory_free(watches->by_number);
    watches->by_number = larger;
    watches->capacity = capacity;
    return true;
}

static unsigned interest_of(const Watch *watch)
{
    return (watch->waiters[READING] > 0 ? news_for(READING) : 0) |
           (watch->waiters[WRITING] > 0 ? news_for(WRITING) : 0);
}

static void end_if_unused(Watch *watch, Selector *selector, int fd)
{
    if (interest_of(watch) != 0)
        return;
    cml_selector_remove(selector, FD_BORROWED, fd);
    cml_readiness_free(watch->readiness);
    watch->readiness = NULL;
}

static int join(Watch *watch, Selector *selector, int fd, Direction direction, Gate **gate)
{
    if (!watch->readiness)
        watch->readiness = cml_readiness_new();
    if (!watch->readiness)
        return -ENOMEM;
    /* If fd is ready, the registration brings a new notice, which reaches the earlier waiters too. */
    *gate = &watch->readiness->gates[direction];
    const uint64_t notices = gate_notices(*gate);
    const unsigned interest = interest_of(watch) | news_for(direction);
    const int status = cml_selector_add(selector, FD_BORROWED, fd, interest, watch->readiness);
    if (status == CML_OK) {
        gate_shut(*gate, notices);
        watch->waiters[direction]++;
    }
    end_if_unused(watch, selector, fd);
    return status;
}

int cml_watches_join(Watches *watches, Selector *selector, int fd, Direction direction, Gate **gate)
{
    pthread_mutex_lock(&watches->mutex);
    const int status =
        make_room_for(watches, fd) ? join(&watches->by_number[fd], selector, fd, direction, gate) : -ENOMEM;
    pthread_mutex_unlock(&watches->mutex);
    return status;
}

void cml_watches_leave(Watches *watches, Selector *selector, int fd, Direction direction)
{
    pthread_mutex_lock(&watches->mutex);
    watches->by_number[fd].waiters[direction]--;
    end_if_unused(&watches->by_number[fd], selector, fd);
    pthread_mutex_unlock(&watches->mutex);
}

void cml_watches_destroy(Watches *watches)
{
    /* A borrow may outlive its run. */
    for (size_t fd = 0; fd < watches->capacity; fd++)
        cml_readiness_free(watches->by_number[fd].readiness);
    memory_free(watches->by_number);
    pthread_mutex_destroy(&watches->mutex);
}
