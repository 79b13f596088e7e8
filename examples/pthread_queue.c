/* A channel as a plain queue between pthreads, with a timed receive. There is no cml_run and no green thread. */
#include <cml.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { PRODUCERS = 4, NUMBERS_EACH = 250000, CAPACITY = 1024, PATIENCE_MS = 50 };

typedef cml_chan(int) Queue;

/* A send fails only after the consumer has closed the queue. */
static void *produce(void *arg)
{
    Queue queue = arg;
    int number = 1;
    while (number <= NUMBERS_EACH && cml_send(queue, number) == CML_OK)
        number++;
    return NULL;
}

/* Returns CML_TIMEOUT, without taking a value, if no value comes in time. */
static int receive_within(Queue queue, int *number, cml_time limit)
{
    return (int)cml_sync_for(cml_on_recv(queue, number), limit);
}

static int consume(Queue queue, int count)
{
    long long sum = 0;
    for (int i = 0; i < count; i++) {
        int number;
        CML_TRY(receive_within(queue, &number, CML_SECONDS(10)));
        sum += number;
    }
    printf("received %d numbers, whose sum is %lld\n", count, sum);

    const int status = receive_within(queue, NULL, CML_MS(PATIENCE_MS));
    if (status != CML_TIMEOUT)
        return status;
    printf("nothing more came within %d ms\n", PATIENCE_MS);
    return CML_OK;
}

static int produce_and_consume(Queue queue)
{
    pthread_t producers[PRODUCERS];
    int started = 0;
    int status = CML_OK;
    while (started < PRODUCERS && status == CML_OK) {
        status = -pthread_create(&producers[started], NULL, produce, queue);
        if (status == CML_OK)
            started++;
    }
    if (status == CML_OK)
        status = consume(queue, PRODUCERS * NUMBERS_EACH);

    /* After a failure, closing wakes the producers that wait on a full queue. */
    cml_close(queue);
    for (int i = 0; i < started; i++)
        pthread_join(producers[i], NULL);
    return status;
}

int main(void)
{
    Queue queue = cml_chan_new(int, CAPACITY);
    const int status = queue ? produce_and_consume(queue) : -ENOMEM;
    cml_release(queue);
    if (status < 0)
        fprintf(stderr, "pthread_queue: %s\n", cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
