#include "store/ping.h"

#include "store/db.h"

#include <poll.h>

enum {
    TIMEOUT_SECONDS = 5,
    TICK_MS = 100,
};

struct td_pinger {
    const char *url;
    PGconn *db;
};

struct td_pinger *td_pinger_new(const char *url)
{
    struct td_pinger *pinger = g_new0(struct td_pinger, 1);
    pinger->url = url;
    return pinger;
}

void td_pinger_free(struct td_pinger *pinger)
{
    PQfinish(pinger->db);
    g_free(pinger);
}

static bool round_trip(PGconn *db, const atomic_bool *cancel, struct td_error *err)
{
    int64_t deadline = g_get_monotonic_time() + TIMEOUT_SECONDS * G_TIME_SPAN_SECOND;
    if (!PQsendQuery(db, TD_READ_ONLY_SQL))
        return td_db_fail(db, NULL, err);
    while (!*cancel && g_get_monotonic_time() < deadline) {
        if (PQisBusy(db)) {
            poll(&(struct pollfd){.fd = PQsocket(db), .events = POLLIN}, 1, TICK_MS);
            if (!PQconsumeInput(db))
                return td_db_fail(db, NULL, err);
            continue;
        }
        g_autoptr(PGresult) result = PQgetResult(db);
        if (!result)
            return true;
        if (PQresultStatus(result) != PGRES_TUPLES_OK)
            return td_db_fail(db, result, err);
        if (!td_db_check_writable(PQgetvalue(result, 0, 0), err))
            return false;
    }
    return td_fail(err, TD_E_DB_UNAVAILABLE, "no answer from PostgreSQL in %d s", TIMEOUT_SECONDS);
}

bool td_ping(struct td_pinger *pinger, const atomic_bool *cancel, struct td_error *err)
{
    if (!pinger->db)
        pinger->db = td_db_connect(pinger->url, err);
    if (pinger->db && !round_trip(pinger->db, cancel, err))
        g_clear_pointer(&pinger->db, PQfinish);
    return pinger->db != NULL;
}
