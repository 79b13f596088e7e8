#include "pool.h"

static void drop_connection(void *connection)
{
    connection_close(connection);
}

Pool pool_new(const char *settings, int size)
{
    Pool pool = cml_own(cml_chan_new_drop(Connection, (size_t)size, drop_connection));
    for (int i = 0; pool && i < size; i++)
        if (cml_try_send(pool, (Connection){.settings = settings}) != CML_OK)
            return NULL;
    return pool;
}

cml_event on_connection(Pool pool, Connection *out)
{
    return cml_on_recv(pool, out);
}

void pool_give_back(Pool pool, Connection *connection)
{
    /* The next taker must not inherit an open transaction. */
    if (PQtransactionStatus(connection->pg) != PQTRANS_IDLE)
        connection_close(connection);
    if (cml_try_send(pool, *connection) != CML_OK)
        connection_close(connection);
}
