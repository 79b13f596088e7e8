/* Two threads pass a number back and forth over rendezvous channels. */
#include <cml.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUND_TRIPS = 1000000 };

typedef struct {
    cml_chan(int) ping;
    cml_chan(int) pong;
} Table;

/* When the main thread returns, the pending wait returns CML_CANCELED, and CML_TRY ends this thread. */
static int answer(void *arg)
{
    const Table *table = arg;
    for (;;) {
        int ball;
        CML_TRY(cml_recv(table->ping, &ball));
        CML_TRY(cml_send(table->pong, ball + 1));
    }
}

static int play(void *arg)
{
    (void)arg;
    /* The run releases owned objects when it ends. */
    const Table table = {.ping = cml_own(cml_chan_new(int, 0)), .pong = cml_own(cml_chan_new(int, 0))};
    if (!table.ping || !table.pong)
        return -ENOMEM;
    /* The thread outlives this frame, so it gets a copy of the table. */
    CML_TRY(cml_spawn_copy(answer, &table));

    const cml_time start = cml_now();
    int ball = 0;
    for (int trip = 0; trip < ROUND_TRIPS; trip++) {
        CML_TRY(cml_send(table.ping, ball));
        CML_TRY(cml_recv(table.pong, &ball));
    }
    printf("%d round trips, %.0f ns each\n", ball, (double)(cml_now() - start) / ROUND_TRIPS);
    return CML_OK;
}

int main(void)
{
    const int status = cml_run(play, NULL, NULL);
    if (status < 0)
        fprintf(stderr, "pingpong: %s\n", cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
