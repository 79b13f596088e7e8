/* Each attempt is a thread, not a branch: a branch would win at its first wait, the connect, and the race is for the
 * answer. Canceling the group ends the losers wherever they wait, and their custodians close their connections. */
#include "hedge.h"

#include <string.h>

typedef struct {
    int status;
    Answer answer;
} Outcome;

typedef struct {
    const Hedge *hedge;
    cml_chan(Outcome) outcomes;
    Answer *winner;
} Race;

typedef struct {
    const Race *race;
    Answer answer;
} Attempt;

static int ask_replica(void *arg)
{
    Attempt *attempt = arg;
    const Hedge *hedge = attempt->race->hedge;
    Answer *answer = &attempt->answer;
    cml_io *socket = NULL;
    CML_TRY(cml_connect(&socket, &hedge->replicas[answer->replica], 1));
    if (!cml_own(socket))
        return -ENOMEM;
    cml_stream *stream = NULL;
    CML_TRY(cml_stream_open(&stream, socket));
    if (!cml_own(stream))
        return -ENOMEM;

    CML_TRY(cml_write_all(socket, hedge->question, strlen(hedge->question), NULL));
    const ssize_t length = cml_read_line(stream, answer->line, sizeof answer->line);
    CML_TRY(length);
    return length > 0 && answer->line[length - 1] == '\n' ? CML_OK : -ENODATA;
}

static int run_attempt(void *arg)
{
    Attempt *attempt = arg;
    const int status = cml_contained(ask_replica, attempt);
    return cml_send(attempt->race->outcomes, (Outcome){status, attempt->answer});
}

static int run_race(cml_group *attempts, void *arg)
{
    enum { ENDED, OUT_OF_PATIENCE };
    const Race *race = arg;
    const Hedge *hedge = race->hedge;
    for (size_t started = 0, failed = 0;;) {
        if (started < hedge->count) {
            const Attempt attempt = {race, {.replica = started++}};
            CML_TRY(cml_group_spawn_copy(attempts, run_attempt, &attempt));
        }
        Outcome outcome;
        const cml_event next = cml_after(started < hedge->count ? hedge->patience : CML_FOREVER);
        const cml_choice choice = cml_choose(cml_on_recv(race->outcomes, &outcome), next);
        CML_TRY(choice.result);
        if (choice.index == OUT_OF_PATIENCE)
            continue;
        if (outcome.status == CML_OK) {
            *race->winner = outcome.answer;
            cml_group_cancel(attempts);
            return CML_OK;
        }
        if (++failed == hedge->count)
            return outcome.status;
    }
}

int ask_hedged(const Hedge *hedge, Answer *answer)
{
    if (hedge->count == 0)
        return -EINVAL;
    Race race = {hedge, cml_chan_new(Outcome, 0), answer};
    if (!race.outcomes)
        return -ENOMEM;
    const int status = cml_with_group(CML_TOGETHER, run_race, &race);
    cml_release(race.outcomes);
    return status;
}
