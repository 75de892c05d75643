#include "viewer/server.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/library.h"
#include "base/openssl.h"
#include "base/threads.h"
#include "viewer/assets.h"
#include "viewer/request.h"

enum {
    MOST_CONNECTIONS = 64,
    IDLE_S = 600,
    STACK_BYTES = 8 << 20,
    WATCH_MS = 10,
};

#define JSON_TYPE "application/json"
#define PAGE "index.html"

/* With the libraries that it needs, it would take a third of every command's start. */
#define LIBRARY "libmicrohttpd.so.12"
/* clang-format off */
#define CALLS(X)                                                                       \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_get_connection_info)                  \
    X(MHD_lookup_connection_value) X(MHD_create_response_from_buffer)                  \
    X(MHD_create_response_from_fd64) X(MHD_add_response_header) X(MHD_queue_response)  \
    X(MHD_destroy_response)
/* clang-format on */

static struct {
    CALLS(LIBRARY_MEMBER)
} http;

static const struct {
    const char *path;
    request_handler *handle;
} routes[] = {
    {"api/info", answer_info},       {"api/overview", answer_overview},
    {"api/rows", answer_rows},       {"api/timeline", answer_timeline},
    {"api/drawn", answer_drawn},     {"api/plot", answer_plot},
    {"api/events", answer_events},   {"api/locate", answer_locate},
    {"api/counts", answer_counts},   {"api/spans", answer_spans},
    {"api/slowest", answer_slowest}, {"api/open", answer_open},
    {"api/why", answer_why},         {"api/flame", answer_flame},
    {"api/diff", answer_diff},       {"api/download", answer_download},
};

struct running {
    int socket_fd;
    struct watch *watch;
    struct running *next;
};

struct server {
    struct MHD_Daemon *daemon;
    struct viewer_address address;
    char run[32];
    pthread_t watcher;
    bool has_watcher;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    struct scene *scene;
    uint64_t generation;
    struct running *running;
    bool is_live;
    bool is_stopping;
};

/* A browser closes the connection of a request that the page has given up. */
static void *watch_requests(void *argument)
{
    struct server *server = argument;
    pthread_mutex_lock(&server->mutex);
    while (!server->is_stopping) {
        if (!server->running) {
            pthread_cond_wait(&server->changed, &server->mutex);
            continue;
        }
        for (const struct running *running = server->running; running; running = running->next)
            if (poll(&(struct pollfd){.fd = running->socket_fd, .events = POLLRDHUP}, 1, 0) > 0)
                running->watch->is_stopped = true;
        pthread_mutex_unlock(&server->mutex);
        poll(NULL, 0, WATCH_MS);
        pthread_mutex_lock(&server->mutex);
    }
    pthread_mutex_unlock(&server->mutex);
    return NULL;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     const char *type, struct MHD_Response *response)
{
    /* Browsers ask for the icon again whenever the address changes, as it does at each move. */
    bool is_image = strncmp(type, "image/", strlen("image/")) == 0;
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, type},
        {MHD_HTTP_HEADER_CACHE_CONTROL, is_image ? "private, max-age=86400" : "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy",
         "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    };
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < COUNT_OF(headers) && result == MHD_YES; i++)
        result = http.MHD_add_response_header(response, headers[i][0], headers[i][1]);
    result = result == MHD_YES ? http.MHD_queue_response(connection, status, response) : MHD_NO;
    http.MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_bytes(struct MHD_Connection *connection, unsigned status,
                                  const char *type, const void *data, size_t size)
{
    return send_response(
        connection, status, type,
        http.MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY));
}

/* The page names all the modules, or each round of imports would wait for the one before. */
static enum MHD_Result send_asset(struct MHD_Connection *connection, const struct asset *asset)
{
    struct MHD_Response *response = http.MHD_create_response_from_buffer(
        asset->size, (void *)asset->data, MHD_RESPMEM_PERSISTENT);
    for (const struct asset *each = assets;
         response && strcmp(asset->name, PAGE) == 0 && each->name; each++) {
        char link[80];
        snprintf(link, sizeof link, "<%s>; rel=modulepreload", each->name);
        if (asset_is_module(each))
            http.MHD_add_response_header(response, MHD_HTTP_HEADER_LINK, link);
    }
    return send_response(connection, MHD_HTTP_OK, asset_type(asset), response);
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *cause)
{
    struct buffer json = {0};
    json_open_object(&json, NULL);
    json_add_string(&json, "error", cause);
    json_close_line(&json);
    enum MHD_Result result =
        json.failed ? MHD_NO : send_bytes(connection, status, JSON_TYPE, json.data, json.size);
    buffer_free(&json);
    return result;
}

static enum MHD_Result send_file(struct MHD_Connection *connection, struct request *request)
{
    struct stat status;
    char disposition[80];
    snprintf(disposition, sizeof disposition, "attachment; filename=\"%s\"", request->file_name);
    struct MHD_Response *response =
        fstat(request->fd, &status) == 0
            ? http.MHD_create_response_from_fd64((uint64_t)status.st_size, request->fd)
            : NULL;
    if (response) {
        request->fd = -1;
        http.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    }
    return send_response(connection, MHD_HTTP_OK, "application/octet-stream", response);
}

static const char *get_parameter(void *connection, const char *name)
{
    return http.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result run_handler(struct server *server, struct MHD_Connection *connection,
                                   request_handler *handle)
{
    struct request request = {
        .get = get_parameter, .connection = connection, .fd = -1, .run = server->run};
    /* With --address-file, a page may outlive the command that it came from. */
    const char *run = request_text(&request, "run");
    if (run && strcmp(run, server->run) != 0)
        return refuse(connection, MHD_HTTP_CONFLICT, "spur view was started again");
    struct running running = {
        http.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        &request.watch, NULL};
    pthread_mutex_lock(&server->mutex);
    if ((request.scene = server->is_stopping ? NULL : server->scene)) {
        request.scene->user_count++;
        request.is_live = server->is_live;
        running.next = server->running;
        server->running = &running;
        pthread_cond_signal(&server->changed);
    }
    bool is_live = server->is_live;
    pthread_mutex_unlock(&server->mutex);
    if (!request.scene)
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                      is_live ? "Waiting for the first events" : "Opening the trace");
    bool is_answered = handle(&request) && (!request.json.failed || fail_memory(&request.error));
    pthread_mutex_lock(&server->mutex);
    struct running **place = &server->running;
    while (*place != &running)
        place = &(*place)->next;
    *place = running.next;
    pthread_mutex_unlock(&server->mutex);
    scene_release(request.scene);
    enum MHD_Result result =
        request.watch.is_stopped ? MHD_NO
        : !is_answered           ? refuse(connection,
                                request.error.code == SPUR_EUSAGE ? MHD_HTTP_BAD_REQUEST
                                                                            : MHD_HTTP_INTERNAL_SERVER_ERROR,
                                          request.error.message)
        : request.fd >= 0
            ? send_file(connection, &request)
            : send_bytes(connection, MHD_HTTP_OK, JSON_TYPE, request.json.data, request.json.size);
    if (request.fd >= 0)
        close(request.fd);
    buffer_free(&request.json);
    return result;
}

/* Any other name is a foreign page's, whose address was made to point here. A tunnel may change the
 * port. */
static bool is_own_host(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        const char *rest =
            strncasecmp(host, names[i], strlen(names[i])) == 0 ? host + strlen(names[i]) : "x";
        if (!*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]))
            return true;
    }
    return false;
}

static enum MHD_Result take_request(void *context, struct MHD_Connection *connection,
                                    const char *url, const char *method, const char *version,
                                    const char *upload, size_t *upload_size,
                                    void **state) // NOLINT(readability-non-const-parameter)
{
    (void)version, (void)upload, (void)upload_size;
    struct server *server = context;
    if (!is_own_host(
            http.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST)))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "the viewer answers only as 127.0.0.1 or localhost");
    if (strlen(url) < TOKEN_SIZE + 2 ||
        openssl.CRYPTO_memcmp(url + 1, server->address.token, TOKEN_SIZE) != 0 ||
        url[TOKEN_SIZE + 1] != '/')
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "open the whole address that spur view printed; without --address-file it is "
                      "new for each run");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
    /* An answer to the first call, which comes with the headers, would close the connection. */
    if (!*state) {
        *state = server;
        return MHD_YES;
    }
    const char *path = url + TOKEN_SIZE + 2;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return run_handler(server, connection, routes[i].handle);
    const struct asset *asset = asset_named(*path ? path : PAGE);
    return asset ? send_asset(connection, asset)
                 : refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such page");
}

static int listen_on(uint16_t *port, struct spur_error *error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, MOST_CONNECTIONS) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
        *port = ntohs(address.sin_port);
        return fd;
    }
    error_set_errno(error, "cannot listen on 127.0.0.1:%u", *port);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool start_daemon(struct server *server, struct spur_error *error)
{
    if (!library_load(LIBRARY, (const char *const[]){CALLS(LIBRARY_NAME) NULL}, &http))
        return fail(error, SPUR_EIO,
                    "the viewer needs " LIBRARY "; install it (Debian: libmicrohttpd12)");
    int fd = openssl_load(error) && address_make_token(&server->address, error)
                 ? listen_on(&server->address.port, error)
                 : -1;
    if (fd < 0)
        return false;
    /* Its threads leave signals to the program's own. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    server->daemon = http.MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_POLL, 0, NULL,
        NULL, take_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return (server->daemon &&
            (server->has_watcher = thread_start(&server->watcher, watch_requests, server))) ||
           fail(error, SPUR_EIO, "cannot start the server's threads");
}

struct server *server_start(const struct viewer_address *address, struct spur_error *error)
{
    struct server *server = malloc(sizeof *server);
    if (server)
        *server = (struct server){.address = *address,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    if (server)
        snprintf(server->run, sizeof server->run, "%" PRIx64, (uint64_t)monotonic_ns());
    if (server ? start_daemon(server, error) : fail_memory(error))
        return server;
    server_stop(server);
    return NULL;
}

const struct viewer_address *server_address(const struct server *server)
{
    return &server->address;
}

void server_show(struct server *server, struct scene *scene)
{
    pthread_mutex_lock(&server->mutex);
    struct scene *old = server->scene;
    scene->generation = ++server->generation;
    server->scene = scene;
    pthread_mutex_unlock(&server->mutex);
    scene_release(old);
}

void server_set_live(struct server *server, bool is_live)
{
    pthread_mutex_lock(&server->mutex);
    server->is_live = is_live;
    pthread_mutex_unlock(&server->mutex);
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    pthread_mutex_lock(&server->mutex);
    server->is_stopping = true;
    for (const struct running *running = server->running; running; running = running->next)
        running->watch->is_stopped = true;
    if (server->scene)
        server->scene->watch.is_stopped = true;
    pthread_cond_signal(&server->changed);
    pthread_mutex_unlock(&server->mutex);
    if (server->daemon)
        http.MHD_stop_daemon(server->daemon);
    if (server->has_watcher)
        pthread_join(server->watcher, NULL);
    scene_release(server->scene);
    free(server);
}
