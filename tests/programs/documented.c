/* The ./app of the manual's examples. With an argument, it serves until it is killed. */
#include <unistd.h>

#include <spur/tracer.h>

enum status {
    OK,
    FAIL
};

SPUR_LABELS(status, OK, FAIL);
SPUR_EVENT(init, done, SPUR_INFO);
SPUR_EVENT(config, read, SPUR_INFO);
SPUR_EVENT(audit, login, SPUR_INFO);
SPUR_EVENT(net, poll, SPUR_DEBUG);
SPUR_EVENT(shop, request, SPUR_INFO, SPUR_U64(id), SPUR_STR(path), SPUR_U32(size));
SPUR_EVENT(shop, reply, SPUR_INFO, SPUR_U64(id), SPUR_ENUM(status, status));
SPUR_EVENT(srv, req_begin, SPUR_INFO, SPUR_U64(id), SPUR_STR(path));
SPUR_EVENT(srv, db_query, SPUR_INFO);
SPUR_SPAN_EVENT(db, query, SPUR_INFO, SPUR_U32(rows));
SPUR_EVENT(srv, req_end, SPUR_INFO, SPUR_U64(id));

static void query(uint32_t rows)
{
    SPUR_SPAN(db, query, rows);
    usleep(1000);
}

int main(int argc, char **argv)
{
    SPUR_EMIT(init, done);
    SPUR_EMIT(config, read);
    SPUR_EMIT(audit, login);
    for (uint32_t id = 0; id < 20 || argc > 1; id++) {
        SPUR_EMIT(net, poll);
        SPUR_EMIT(shop, request, id, id % 2 ? "/" : "/api/cart", 500 * id);
        SPUR_EMIT(srv, req_begin, id, "/");
        SPUR_EMIT(srv, db_query);
        query(id);
        SPUR_EMIT(srv, req_end, id);
        SPUR_EMIT(shop, reply, id, id == 7 ? FAIL : OK);
    }
    return !argv[0];
}
