#include "transport/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/directory.h"
#include "base/file.h"
#include "model/limits.h"
#include "tracer/linux/live.h"

/* The protocol's numbers. */
enum {
    STATUS_OK = 1,
    ATTACH_TAKEN = 2,
    ATTACH_NOT_LIVE = 4,
    INDEX_RETRY = 2,
    INDEX_HUP = 3,
    INDEX_INACTIVE = 5,
    PACKET_RETRY = 2,
    PACKET_ERROR = 3,
    STREAMS_NONE = 2,
    STREAMS_HUP = 4,
    FLAG_NEW_METADATA = 1,
    FLAG_NEW_STREAM = 2,
    SEEK_BEGINNING = 1,
    MINOR_OF_SIZED_NAMES = 15,
    HOST_BYTES = 64,
    NAME_BYTES = 255,
    PATH_BYTES = 4096,
};

enum {
    CHUNK_BYTES = 256 << 10,
    IDLE_MS = 20,
    MOST_RETRIES = 500,
    MOST_RECORDS = 100000, /* sessions in a list, and streams in all */
};

struct relay_trace {
    uint64_t id;
    const char *path;
    int directory_fd;
    int live_fd;
    bool has_metadata_stream;
    uint64_t metadata_id;
    uint64_t metadata_bytes;
};

struct relay_stream {
    uint64_t id;
    struct relay_trace *trace;
    const char *path;
    uint64_t reached_ticks; /* it has no further event before this */
    bool has_ended;
};

struct relay {
    struct relay_link link;
    const char *directory;
    VECTOR(uint64_t) sessions; /* that have not ended */
    VECTOR(struct relay_trace *) traces;
    VECTOR(struct relay_stream *) streams;
    uint64_t mark_ticks;
    struct arena arena;
    atomic_bool is_stopped;
    struct spur_error error;
    char chunk[CHUNK_BYTES];
};

static bool ask_about(struct relay *relay, enum relay_command command, uint64_t id, void *reply,
                      size_t size_bytes)
{
    return relay_ask(&relay->link, (struct relay_request){command, 8, id, 0, 0}, reply, size_bytes,
                     &relay->error);
}

static bool refuse_reply(struct relay *relay, const char *subject, uint64_t number)
{
    return fail(&relay->error, SPUR_EINVALID, "%s: the relay gave an unexpected %s, %" PRIu64,
                relay->link.url, subject, number);
}

/* A file is open only for that moment, since a session can have more streams than descriptors. */
static bool append(struct relay *relay, const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool written =
        (fd >= 0 && file_write_all(fd, data, size)) || fail_errno(&relay->error, "%s", path);
    if (fd >= 0)
        close(fd);
    return written;
}

static struct relay_trace *find_trace(struct relay *relay, uint64_t id)
{
    for (size_t i = 0; i < relay->traces.count; i++)
        if (relay->traces.items[i]->id == id)
            return relay->traces.items[i];
    struct relay_trace *trace = ARENA_NEW(&relay->arena, struct relay_trace);
    const char *path =
        arena_printf(&relay->arena, "%s/trace-%zu", relay->directory, relay->traces.count + 1);
    if (!trace || !path || !VECTOR_PUSH(&relay->traces, trace)) {
        error_set(&relay->error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    *trace = (struct relay_trace){.id = id, .path = path, .directory_fd = -1, .live_fd = -1};
    if (mkdir(path, 0700) < 0 ||
        (trace->directory_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (trace->live_fd = spur_live_begin(trace->directory_fd)) < 0) {
        error_set_errno(&relay->error, "%s", path);
        return NULL;
    }
    spur_live_mark(trace->live_fd, relay->mark_ticks);
    return trace;
}

/* The relay's name for a file is kept only if it is plain, and is free. */
static const char *choose_path(struct relay *relay, const struct relay_trace *trace,
                               const char *name)
{
    bool is_plain =
        *name && strcmp(name, "metadata") != 0 &&
        !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")];
    int fd = is_plain
                 ? openat(trace->directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return arena_printf(&relay->arena, "%s/stream.%zu", trace->path, relay->streams.count);
    close(fd);
    return path_join(&relay->arena, trace->path, name);
}

static bool receive_streams(struct relay *relay, uint32_t count)
{
    if (count > MOST_RECORDS - relay->streams.count)
        return refuse_reply(relay, "number of streams", count);
    for (uint32_t i = 0; i < count; i++) {
        uint8_t record[20 + PATH_BYTES + NAME_BYTES + 1] = {0};
        struct relay_trace *trace;
        if (!relay_receive(&relay->link, record, sizeof record - 1, &relay->error) ||
            !(trace = find_trace(relay, load_be64(record + 8))))
            return false;
        if (load_be32(record + 16)) {
            trace->has_metadata_stream = true;
            trace->metadata_id = load_be64(record);
            continue;
        }
        struct relay_stream stream = {load_be64(record), trace,
                                      choose_path(relay, trace, (char *)record + 20 + PATH_BYTES),
                                      0, false};
        struct relay_stream *kept =
            stream.path ? arena_copy(&relay->arena, &stream, sizeof stream) : NULL;
        if (!kept || !VECTOR_PUSH(&relay->streams, kept))
            return fail_memory(&relay->error);
    }
    return true;
}

static bool fetch_new_streams(struct relay *relay)
{
    for (size_t i = relay->sessions.count; i-- > 0;) {
        uint8_t reply[8];
        if (!ask_about(relay, RELAY_GET_NEW_STREAMS, relay->sessions.items[i], reply, sizeof reply))
            return false;
        uint32_t status = load_be32(reply);
        if (status == STREAMS_HUP)
            relay->sessions.items[i] = relay->sessions.items[--relay->sessions.count];
        else if (status != STREAMS_NONE &&
                 !(status == STATUS_OK ? receive_streams(relay, load_be32(reply + 4))
                                       : refuse_reply(relay, "status of new streams", status)))
            return false;
    }
    return true;
}

/* A reply may stop inside a declaration, so nothing is stored until there is no more. */
static bool fetch_metadata(struct relay *relay, struct relay_trace *trace)
{
    struct buffer text = {0};
    bool is_sound = true;
    for (unsigned empty = 0; is_sound && trace->has_metadata_stream && empty < MOST_RETRIES;) {
        uint8_t reply[12];
        if (!(is_sound =
                  ask_about(relay, RELAY_GET_METADATA, trace->metadata_id, reply, sizeof reply)) ||
            load_be32(reply + 8) != STATUS_OK)
            break;
        uint64_t size = load_be64(reply);
        is_sound = (size <= LIMIT_METADATA_BYTES - trace->metadata_bytes ||
                    refuse_reply(relay, "size of metadata", size)) &&
                   (buffer_reserve(&text, size + 1) || fail_memory(&relay->error)) &&
                   relay_receive(&relay->link, text.data + text.size, size, &relay->error);
        text.size += is_sound ? size : 0;
        trace->metadata_bytes += is_sound ? size : 0;
        empty += size == 0;
    }
    if (is_sound && text.size) {
        const char *path = path_join(&relay->arena, trace->path, "metadata");
        is_sound = path ? append(relay, path, text.data, text.size) : fail_memory(&relay->error);
    }
    buffer_free(&text);
    return is_sound;
}

static bool serve_flags(struct relay *relay, struct relay_trace *trace, uint32_t flags)
{
    return (!(flags & FLAG_NEW_STREAM) || fetch_new_streams(relay)) &&
           (!(flags & FLAG_NEW_METADATA) || fetch_metadata(relay, trace));
}

static bool fetch_packet(struct relay *relay, struct relay_stream *stream, uint64_t offset,
                         uint64_t size)
{
    for (unsigned retries = 0; size;) {
        uint8_t reply[12];
        struct relay_request request = {RELAY_GET_PACKET, 20, stream->id, offset,
                                        (uint32_t)MIN(size, (uint64_t)CHUNK_BYTES)};
        if (!relay_ask(&relay->link, request, reply, sizeof reply, &relay->error))
            return false;
        uint32_t status = load_be32(reply), got = load_be32(reply + 4),
                 flags = load_be32(reply + 8);
        if (status != STATUS_OK) {
            if (++retries > MOST_RETRIES ||
                (status != PACKET_RETRY && (status != PACKET_ERROR || !flags)))
                return refuse_reply(relay, "status of a packet", status);
            if (!serve_flags(relay, stream->trace, flags))
                return false;
            poll(NULL, 0, status == PACKET_RETRY ? IDLE_MS : 0);
            continue;
        }
        if (got == 0 || got > request.third)
            return refuse_reply(relay, "size of a packet", got);
        if (!relay_receive(&relay->link, relay->chunk, got, &relay->error) ||
            !append(relay, stream->path, relay->chunk, got))
            return false;
        offset += got;
        size -= got;
    }
    return true;
}

static bool poll_stream(struct relay *relay, struct relay_stream *stream, bool *is_busy)
{
    uint8_t index[64];
    if (!ask_about(relay, RELAY_GET_NEXT_INDEX, stream->id, index, sizeof index))
        return false;
    uint32_t status = load_be32(index + 56), flags = load_be32(index + 60);
    if (status == STATUS_OK && stream->trace->metadata_bytes == 0)
        flags |= FLAG_NEW_METADATA;
    if (!serve_flags(relay, stream->trace, flags) ||
        (status == STATUS_OK &&
         !fetch_packet(relay, stream, load_be64(index), load_be64(index + 8) / 8)))
        return false;
    if (status == STATUS_OK || status == INDEX_INACTIVE)
        stream->reached_ticks = MAX(stream->reached_ticks, load_be64(index + 32));
    else if (status != INDEX_RETRY && status != INDEX_HUP)
        return refuse_reply(relay, "status of a stream", status);
    stream->has_ended = status == INDEX_HUP;
    *is_busy |= status == STATUS_OK;
    return true;
}

/* Returns how many streams are open. All have one machine's clock, so they share one mark. */
static size_t mark_progress(struct relay *relay)
{
    uint64_t least_ticks = UINT64_MAX, most_ticks = 0;
    size_t open_count = 0;
    for (size_t i = 0; i < relay->streams.count; i++) {
        struct relay_stream *stream = relay->streams.items[i];
        most_ticks = MAX(most_ticks, stream->reached_ticks);
        if (!stream->has_ended) {
            least_ticks = MIN(least_ticks, stream->reached_ticks);
            open_count++;
        }
    }
    uint64_t mark_ticks = open_count ? least_ticks - (least_ticks > 0) : most_ticks;
    for (size_t i = 0; mark_ticks > relay->mark_ticks && i < relay->traces.count; i++)
        spur_live_mark(relay->traces.items[i]->live_fd, mark_ticks);
    relay->mark_ticks = MAX(relay->mark_ticks, mark_ticks);
    return open_count;
}

static bool copy_session(struct relay *relay)
{
    for (;;) {
        bool is_busy = false;
        for (size_t i = 0; i < relay->streams.count; i++)
            if (!relay->streams.items[i]->has_ended &&
                !poll_stream(relay, relay->streams.items[i], &is_busy))
                return false;
        if (!is_busy && !fetch_new_streams(relay))
            return false;
        if (mark_progress(relay) == 0 && relay->sessions.count == 0)
            return true;
        poll(NULL, 0, is_busy ? 0 : IDLE_MS);
    }
}

static void end_traces(struct relay *relay)
{
    for (size_t i = 0; i < relay->traces.count; i++) {
        const struct relay_trace *trace = relay->traces.items[i];
        spur_live_end(trace->directory_fd, trace->live_fd);
        if (trace->directory_fd >= 0)
            close(trace->directory_fd);
    }
    relay->traces.count = 0;
}

bool relay_run(struct relay *relay, struct spur_error *error)
{
    bool is_whole = copy_session(relay) || relay->is_stopped;
    end_traces(relay);
    *error = relay->error;
    return is_whole;
}

/* Appends "/host/TARGET/SESSION" for the next record of the list. */
static bool receive_session(struct relay *relay, uint64_t *id, struct buffer *path)
{
    uint8_t head[32];
    char host[PATH_BYTES + 1] = "", name[PATH_BYTES + 1] = "";
    bool has_sizes = relay->link.minor >= MINOR_OF_SIZED_NAMES;
    if (!relay_receive(&relay->link, head, has_sizes ? 32 : 20, &relay->error))
        return false;
    uint32_t host_bytes = has_sizes ? load_be32(head + 20) : HOST_BYTES,
             name_bytes = has_sizes ? load_be32(head + 24) : NAME_BYTES;
    if (MAX(host_bytes, name_bytes) > PATH_BYTES)
        return refuse_reply(relay, "size of a name", MAX(host_bytes, name_bytes));
    if (!relay_receive(&relay->link, host, host_bytes, &relay->error) ||
        !relay_receive(&relay->link, name, name_bytes, &relay->error))
        return false;
    *id = load_be64(head);
    buffer_printf(path, "/host/%s/%s", host, name);
    buffer_append(path, "", 1);
    return !path->failed || fail_memory(&relay->error);
}

static bool find_sessions(struct relay *relay)
{
    const struct relay_link *link = &relay->link;
    struct buffer path = {0}, others = {0};
    uint8_t reply[4] = {0};
    bool is_sound = relay_ask(link, (struct relay_request){.command = RELAY_LIST_SESSIONS}, reply,
                              sizeof reply, &relay->error) &&
                    (load_be32(reply) <= MOST_RECORDS ||
                     refuse_reply(relay, "number of sessions", load_be32(reply)));
    for (uint32_t i = 0; is_sound && i < load_be32(reply); i++, path.size = 0) {
        uint64_t id;
        if (!(is_sound = receive_session(relay, &id, &path)))
            break;
        if (strcmp(path.data, link->url + link->origin_size) == 0)
            is_sound = VECTOR_PUSH(&relay->sessions, id) || fail_memory(&relay->error);
        else if (others.size < sizeof relay->error.message)
            buffer_printf(&others, "%s%.*s%s", others.size ? ", " : "", (int)link->origin_size,
                          link->url, path.data);
    }
    if (is_sound && relay->sessions.count == 0)
        is_sound = fail(&relay->error, SPUR_EIO,
                        "%s: there is no such session; the relay has %s%.*s", link->url,
                        others.size ? "" : "none, and one must be made with lttng create --live",
                        (int)others.size, others.size ? others.data : "");
    buffer_free(&path);
    buffer_free(&others);
    return is_sound;
}

static bool attach(struct relay *relay)
{
    uint8_t reply[8];
    if (!relay_ask(&relay->link, (struct relay_request){.command = RELAY_CREATE_SESSION}, reply, 4,
                   &relay->error) ||
        !find_sessions(relay))
        return false;
    for (size_t i = 0; i < relay->sessions.count; i++) {
        struct relay_request request = {RELAY_ATTACH_SESSION, 20, relay->sessions.items[i], 0,
                                        SEEK_BEGINNING};
        if (!relay_ask(&relay->link, request, reply, sizeof reply, &relay->error))
            return false;
        uint32_t status = load_be32(reply);
        if (status == ATTACH_TAKEN || status == ATTACH_NOT_LIVE)
            return fail(&relay->error, SPUR_EIO, "%s: %s", relay->link.url,
                        status == ATTACH_TAKEN
                            ? "another viewer has the session, and the relay allows only one"
                            : "the session was not made with lttng create --live");
        if (!(status == STATUS_OK ? receive_streams(relay, load_be32(reply + 4))
                                  : refuse_reply(relay, "status of attaching", status)))
            return false;
    }
    return true;
}

struct relay *relay_open(const char *url, const char *directory, struct spur_error *error)
{
    struct relay *relay = calloc(1, sizeof *relay);
    if (!relay) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    relay->directory = directory;
    if (relay_link_open(&relay->link, url, &relay->error) && attach(relay))
        return relay;
    *error = relay->error;
    relay_close(relay);
    return NULL;
}

void relay_stop(struct relay *relay)
{
    relay->is_stopped = true;
    shutdown(relay->link.fd, SHUT_RDWR);
}

void relay_close(struct relay *relay)
{
    if (!relay)
        return;
    end_traces(relay);
    relay_link_close(&relay->link);
    VECTOR_FREE(&relay->sessions);
    VECTOR_FREE(&relay->traces);
    VECTOR_FREE(&relay->streams);
    arena_free(&relay->arena);
    free(relay);
}
