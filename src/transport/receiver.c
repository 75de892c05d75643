/* The receiver's one thread: it waits for all its links, and passes their bytes on. */
#include "transport/receiver.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/system.h"
#include "transport/bounds.h"
#include "transport/listener.h"

enum {
    READ_BYTES = 256 << 10,
    DATAGRAM_BYTES = 64 << 10,
    DATAGRAMS_A_TURN = 256,
    /* After a stop, for what had arrived by then. */
    LAST_TURNS = 64,
    ACCEPT_PAUSE_MS = 100,
};

struct inlet {
    int fd; /* -1 for a source of datagrams */
    struct ssl_st *tls;
    struct endpoint peer;
    uint8_t answer[ECHO_FRAME_BYTES];
    size_t unsent_bytes; /* at its end */
    struct intake intake;
};

struct receiver {
    struct store store;
    struct senders senders;
    struct listener listener;
    struct security *security;
    struct admission admission; /* its security is NULL if it is not in use */
    int stop_fd;
    struct inlet *links[MOST_LINKS];
    size_t link_count;
    int64_t accept_again_ms;
    int64_t next_refusal_ms; /* a refused sender tries again and again */
    bool was_full;
    uint8_t datagram[DATAGRAM_BYTES];
};

/* Links */

static void remove_link(struct receiver *receiver, size_t index, const char *ending)
{
    struct inlet *link = receiver->links[index];
    intake_close(&link->intake, ending);
    tls_end(link->tls);
    spur_close(link->fd);
    free(link);
    receiver->links[index] = receiver->links[--receiver->link_count];
}

/* Links that carry no trace give way first, so that strangers cannot keep senders out. */
static bool make_room(struct receiver *receiver)
{
    size_t best = MOST_LINKS;
    int64_t best_ms = receiver->store.now_ms - SILENCE_MS;
    for (size_t i = 0; i < receiver->link_count; i++) {
        const struct intake *intake = &receiver->links[i]->intake;
        int64_t rank_ms = intake->heard_ms - (intake_has_trace(intake) ? 0 : INT64_MAX / 2);
        if (rank_ms < best_ms) {
            best = i;
            best_ms = rank_ms;
        }
    }
    if (best < MOST_LINKS)
        remove_link(receiver, best, "closed to make room");
    return best < MOST_LINKS;
}

/* Takes the descriptor over. With no peer it is the listener's own line. */
static struct inlet *add_link(struct receiver *receiver, int fd, const struct endpoint *peer)
{
    const struct listener *listener = &receiver->listener;
    bool has_tls = receiver->security && listener->medium == MEDIUM_CONNECTION;
    bool has_room = receiver->link_count < MOST_LINKS || make_room(receiver);
    struct inlet *link = has_room ? calloc(1, sizeof *link) : NULL;
    if (!link || (has_tls && !(link->tls = tls_begin(receiver->security, fd, true)))) {
        if (!receiver->was_full)
            store_tell(&receiver->store, RECEIVER_ERROR,
                       "%s: senders are refused, since there are too many; run another collector",
                       listener->name);
        receiver->was_full = true;
        spur_close(fd);
        free(link);
        return NULL;
    }
    link->fd = fd;
    link->intake = (struct intake){&receiver->senders,
                                   receiver->admission.security ? &receiver->admission : NULL,
                                   listener->medium, .heard_ms = receiver->store.now_ms};
    if (peer) {
        link->peer = *peer;
        listener_name_peer(listener, peer, link->intake.origin);
    } else {
        snprintf(link->intake.origin, ORIGIN_BYTES, "%.*s", ORIGIN_BYTES - 1, listener->name);
    }
    return receiver->links[receiver->link_count++] = link;
}

static void accept_link(struct receiver *receiver)
{
    struct endpoint peer = {.size_bytes = sizeof peer.local};
    int fd = spur_avoid_standard_streams(
        accept4(receiver->listener.fd, &peer.any, &peer.size_bytes, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd < 0) {
        /* Without descriptors, the connection would stay ready and we would spin. */
        if (errno != EAGAIN && errno != ECONNABORTED)
            receiver->accept_again_ms = receiver->store.now_ms + ACCEPT_PAUSE_MS;
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    add_link(receiver, fd, &peer);
}

static struct inlet *link_of_peer(struct receiver *receiver, const struct endpoint *peer)
{
    for (size_t i = 0; i < receiver->link_count; i++)
        if (memcmp(&receiver->links[i]->peer.local, &peer->local, peer->size_bytes) == 0)
            return receiver->links[i];
    return add_link(receiver, -1, peer);
}

static void read_datagrams(struct receiver *receiver)
{
    for (int i = 0; i < DATAGRAMS_A_TURN; i++) {
        struct endpoint peer = {.size_bytes = sizeof peer.local};
        ssize_t size = recvfrom(receiver->listener.fd, receiver->datagram,
                                sizeof receiver->datagram, 0, &peer.any, &peer.size_bytes);
        if (size < 0)
            return;
        struct inlet *link = link_of_peer(receiver, &peer);
        uint8_t *room = link ? intake_room(&link->intake, size) : NULL;
        if (room) {
            memcpy(room, receiver->datagram, size);
            intake_take(&link->intake, size);
        }
    }
}

static void answer(struct inlet *link)
{
    if (!link->unsent_bytes && link->intake.has_echo) {
        memcpy(link->answer, link->intake.echo, sizeof link->answer);
        link->unsent_bytes = sizeof link->answer;
        link->intake.has_echo = false;
    }
    if (!link->unsent_bytes)
        return;
    const uint8_t *rest = link->answer + sizeof link->answer - link->unsent_bytes;
    ssize_t sent = link->tls ? tls_write(link->tls, rest, link->unsent_bytes)
                             : write(link->fd, rest, link->unsent_bytes);
    /* A sender that no longer listens may still have left data to read. */
    if (sent >= 0 || errno != EAGAIN)
        link->unsent_bytes = sent < 0 ? 0 : link->unsent_bytes - sent;
}

static void tell_of_refusal(struct receiver *receiver, const struct inlet *link)
{
    if (receiver->store.now_ms < receiver->next_refusal_ms)
        return;
    receiver->next_refusal_ms = receiver->store.now_ms + SILENCE_MS;
    store_tell(&receiver->store, RECEIVER_ERROR,
               "%s: refused, since it does not have this key; give the sender the same --key-file",
               link->intake.origin);
}

/* Returns false at its end. */
static bool serve_link(struct receiver *receiver, struct inlet *link)
{
    _Static_assert((int)READ_BYTES >= (int)TLS_RECORD_BYTES, "");
    uint8_t *room = intake_room(&link->intake, READ_BYTES);
    ssize_t size = !room       ? -1
                   : link->tls ? tls_read(link->tls, room, READ_BYTES)
                               : read(link->fd, room, READ_BYTES);
    int cause = size < 0 ? errno : 0;
    if (size > 0)
        intake_take(&link->intake, size);
    answer(link);
    if (cause == EACCES && link->tls)
        tell_of_refusal(receiver, link);
    /* A terminal whose other end has gone gives EIO. */
    else if (cause && cause != EAGAIN && cause != EINTR && cause != EIO && cause != ECONNRESET)
        store_tell(&receiver->store, RECEIVER_ERROR, "%s: cannot read it: %s", link->intake.origin,
                   strerror(cause));
    return size > 0 || cause == EAGAIN || cause == EINTR;
}

/* The loop */

/* Returns how long poll() may wait. */
static int tick(struct receiver *receiver)
{
    int64_t now_ms = receiver->store.now_ms;
    int64_t next_ms = receiver->accept_again_ms > now_ms ? receiver->accept_again_ms : NEVER_MS;
    for (size_t i = 0; i <= receiver->link_count; i++) {
        int64_t due_ms = i < receiver->link_count ? intake_tick(&receiver->links[i]->intake)
                                                  : senders_tick(&receiver->senders);
        next_ms = MIN(next_ms, due_ms);
    }
    return next_ms == NEVER_MS ? -1 : (int)MAX(next_ms - now_ms, 0);
}

/* Returns whether anything had arrived. */
static bool take_turn(struct receiver *receiver, int wait_ms, bool *is_stopped)
{
    enum {
        STOP,
        LISTENER,
        FIRST_LINK
    };
    bool listens = receiver->accept_again_ms <= receiver->store.now_ms;
    struct pollfd waits[FIRST_LINK + MOST_LINKS] = {
        [STOP] = {*is_stopped ? -1 : receiver->stop_fd, POLLIN, 0},
        [LISTENER] = {listens ? receiver->listener.fd : -1, POLLIN, 0}};
    size_t count = receiver->link_count;
    for (size_t i = 0; i < count; i++) {
        const struct inlet *link = receiver->links[i];
        bool answers = link->unsent_bytes || link->intake.has_echo;
        waits[FIRST_LINK + i] = (struct pollfd){link->fd, POLLIN | (answers ? POLLOUT : 0), 0};
    }
    int ready = poll(waits, FIRST_LINK + count, wait_ms);
    receiver->store.now_ms = spur_clock_ns(CLOCK_MONOTONIC) / MILLISECOND_NS;
    *is_stopped |= waits[STOP].revents != 0;
    for (size_t i = count; i--;)
        if (waits[FIRST_LINK + i].revents && !serve_link(receiver, receiver->links[i]))
            remove_link(receiver, i, "closed");
    if (waits[LISTENER].revents && receiver->listener.medium == MEDIUM_DATAGRAMS)
        read_datagrams(receiver);
    else if (waits[LISTENER].revents)
        accept_link(receiver);
    return ready > 0;
}

static bool has_ended(const struct receiver *receiver)
{
    if (receiver->listener.medium == MEDIUM_LINE && !receiver->link_count)
        return true;
    return receiver->store.options.ends_with_first_sender && receiver->store.first_has_ended;
}

static void finish(struct receiver *receiver)
{
    receiver->store.is_stopped = receiver->link_count || receiver->listener.medium != MEDIUM_LINE;
    const char *ending = receiver->store.is_stopped ? "stopped" : "closed";
    listener_close(&receiver->listener);
    while (receiver->link_count)
        remove_link(receiver, receiver->link_count - 1, ending);
    senders_finish(&receiver->senders, ending);
    replays_close(&receiver->admission.replays);
    store_close(&receiver->store);
}

bool receiver_run(struct receiver *receiver)
{
    /* A write that fails is handled where it happens, and must not end the process. */
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    if (receiver->listener.medium == MEDIUM_LINE) {
        add_link(receiver, receiver->listener.fd, NULL);
        receiver->listener.fd = -1;
    }
    bool is_stopped = false;
    for (int wait_ms = -1; !is_stopped && !has_ended(receiver); wait_ms = tick(receiver))
        take_turn(receiver, wait_ms, &is_stopped);
    /* The echo that follows a sender's end is still to come, so its connection gets a moment. */
    int wait_ms =
        !is_stopped && receiver->listener.medium == MEDIUM_CONNECTION ? REORDER_WAIT_MS : 0;
    for (int i = 0; i < LAST_TURNS && take_turn(receiver, wait_ms, &(bool){true}); i++)
        continue;
    finish(receiver);
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !receiver->store.had_error;
}

/* Its life */

bool receiver_takes_url(const char *text)
{
    return spur_address_kind(text) != LINK_KIND_COUNT;
}

static bool open_admission(struct receiver *receiver, struct spur_error *error)
{
    struct admission *admission = &receiver->admission;
    const struct store *store = &receiver->store;
    if (!receiver->security || receiver->listener.medium == MEDIUM_CONNECTION)
        return true;
    /* A file holds what its user chose to capture. On a link, anyone may send that again. */
    struct stat source;
    admission->security = receiver->security;
    admission->takes_signed =
        store->options.takes_signed ||
        (fstat(receiver->listener.fd, &source) == 0 && S_ISREG(source.st_mode));
    return replays_open(&admission->replays, store->fd, store->options.directory, error);
}

struct receiver *receiver_open(const struct receiver_options *options, struct spur_error *error)
{
    struct receiver *receiver = calloc(1, sizeof *receiver);
    if (!receiver) {
        (void)fail_memory(error);
        return NULL;
    }
    struct store *store = receiver->senders.store = &receiver->store;
    *store = (struct store){*options, .fd = -1, .live_fd = -1};
    receiver->listener.fd = receiver->admission.replays.fd = -1;
    receiver->stop_fd = spur_avoid_standard_streams(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if ((receiver->stop_fd >= 0 || fail_errno(error, "%s: cannot open it", options->source)) &&
        (!options->key_path || (receiver->security = security_open(options->key_path, error))) &&
        (!options->metadata_path ||
         given_metadata_load(&store->given, options->metadata_path, error)) &&
        listener_open(&receiver->listener, options->source,
                      options->key_path || options->is_insecure, error) &&
        store_open(store, error) && open_admission(receiver, error))
        return receiver;
    receiver_close(receiver);
    return NULL;
}

const char *receiver_source(const struct receiver *receiver)
{
    return receiver->listener.name;
}

void receiver_stop(struct receiver *receiver)
{
    int cause = errno;
    eventfd_write(receiver->stop_fd, 1);
    errno = cause;
}

void receiver_close(struct receiver *receiver)
{
    if (!receiver)
        return;
    finish(receiver);
    given_metadata_free(&receiver->store.given);
    security_close(receiver->security);
    spur_close(receiver->stop_fd);
    free(receiver);
}
