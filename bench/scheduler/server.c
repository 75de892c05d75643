/*
 * Clients and workers that talk over sockets, and share a lock. The argument is how many requests
 * each client makes. A request is four spans, four system calls and about two switches.
 */
#include <pthread.h>
#include <spur/tracer.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

SPUR_SPAN_EVENT(client, call, SPUR_INFO, SPUR_U32(id));
SPUR_SPAN_EVENT(server, request, SPUR_INFO, SPUR_U32(id), SPUR_STR(path));
SPUR_SPAN_EVENT(server, parse, SPUR_INFO);
SPUR_SPAN_EVENT(server, store, SPUR_INFO, SPUR_U32(size));

enum {
    CLIENTS = 8
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned request_count;

static void *serve(void *socket)
{
    for (unsigned id; read(*(int *)socket, &id, sizeof id) == sizeof id;) {
        SPUR_SPAN(server, request, id, id % 7 ? "/cart" : "/login");
        {
            SPUR_SPAN(server, parse);
        }
        pthread_mutex_lock(&mutex);
        {
            SPUR_SPAN(server, store, id % 4096);
        }
        pthread_mutex_unlock(&mutex);
        if (write(*(int *)socket, &id, sizeof id) < 0)
            break;
    }
    return NULL;
}

static void *ask(void *socket)
{
    for (unsigned id = 0; id < request_count; id++) {
        SPUR_SPAN(client, call, id);
        if (write(*(int *)socket, &id, sizeof id) < 0 || read(*(int *)socket, &id, sizeof id) < 0)
            break;
    }
    close(*(int *)socket);
    return NULL;
}

int main(int count, char **words)
{
    pthread_t threads[CLIENTS][2];
    int sockets[CLIENTS][2];
    request_count = count > 1 ? (unsigned)atoi(words[1]) : 1;
    for (int i = 0; i < CLIENTS; i++)
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]) != 0 ||
            pthread_create(&threads[i][0], NULL, serve, &sockets[i][0]) != 0 ||
            pthread_create(&threads[i][1], NULL, ask, &sockets[i][1]) != 0)
            return 1;
    for (int i = 0; i < 2 * CLIENTS; i++)
        pthread_join(threads[i / 2][i % 2], NULL);
    return 0;
}
