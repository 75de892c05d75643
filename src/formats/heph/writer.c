/* Writes Heph's format. */
#include "base/bits.h"
#include "base/file.h"
#include "formats/heph/open_tasks.h"
#include "formats/heph/prepare.h"
#include "formats/heph/trace.h"
#include "model/limits.h"

enum {
    FLUSH_BYTES = 256 << 10,
};

#define WARN(w, text) notices_warn_once((w)->request->notices, "%s: " text, (w)->request->name)

struct heph_writer {
    struct writer writer;
    const struct write_request *request;
    struct buffer out;
    struct preparer *preparer; /* for records that come unprepared */
    struct buffer prepared;
    struct counters counters;
    struct open_tasks tasks;
    uint64_t latest_ns;
    bool tells_losses;   /* in options, since counters cannot hold their times */
    bool is_unfinished;  /* an outlet has had some packets, but not the last */
    bool misses_events;  /* of which not even the place is known */
    bool has_origins[2]; /* whether any event counts from an unknown one, and from the epoch */
};

/* The epoch is 0, so that no later event can come before it. */
static void put_epoch(struct heph_writer *w)
{
    size_t name_bytes = sizeof HEPH_EPOCH_OPTION - 1;
    put_number(&w->out, HEPH_METADATA_MAGIC, 4);
    put_number(&w->out, HEPH_AT_OPTION + 2 + name_bytes + 8, 4);
    put_string(&w->out, HEPH_EPOCH_OPTION, name_bytes);
    put_number(&w->out, 0, 8);
}

void heph_put_missing(struct buffer *out)
{
    size_t name_bytes = sizeof HEPH_MISSING_OPTION - 1;
    put_number(out, HEPH_METADATA_MAGIC, 4);
    put_number(out, HEPH_AT_OPTION + 2 + name_bytes, 4);
    put_string(out, HEPH_MISSING_OPTION, name_bytes);
}

static bool flush(struct heph_writer *w, struct spur_error *error)
{
    if (w->out.failed)
        return fail_memory(error);
    size_t size = w->out.size;
    w->out.size = 0;
    struct outlet *outlet = w->request->outlet;
    if (!outlet)
        return file_write_all(w->request->fd, w->out.data, size) ||
               fail_errno(error, "%s", w->request->name);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = outlet->takes_single_packets ? load_be32(w->out.data + at + HEPH_AT_SIZE) : size;
        w->is_unfinished = true;
        if (!outlet->send(outlet, w->out.data + at, piece, error))
            return false;
    }
    return true;
}

static bool write_prepared(struct writer *writer, const char *prepared, size_t size,
                           struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    struct prepared_event event;
    memcpy(&event, prepared, sizeof event);
    prepared += sizeof event;
    size -= sizeof event;
    const struct clock *clock = event.stream->clock;
    if (clock && event.time_ns < 0)
        return fail(
            error, SPUR_EUNSUPPORTED,
            "%s: Heph's format has no times before the origin; move them with --clock-offset",
            w->request->name);
    if (!clock)
        WARN(w, "events with no clock got the time 0");
    bool from_epoch = clock && clock->from_epoch;
    if (from_epoch && !w->has_origins[true])
        put_epoch(w);
    w->has_origins[from_epoch] = true;

    uint64_t begin_ns = w->latest_ns = clock ? (uint64_t)event.time_ns : 0;
    uint64_t end_ns = begin_ns + MIN(event.duration_ns, UINT64_MAX - begin_ns);
    struct time_range times = {(int64_t)begin_ns, (int64_t)MIN(end_ns, (uint64_t)INT64_MAX)};
    struct ids *ids = &event.ids;
    struct stream_count count;
    if ((event.is_task &&
         !open_tasks_place(&w->tasks, event.stream->trace, ids->substream, times, &ids->stream)) ||
        !counters_count_event(&w->counters, event.stream, ids->stream, &count))
        return fail_memory(error);
    if (HEPH_AT_DESCRIPTION + size > LIMIT_EVENT_BYTES)
        return fail(error, SPUR_ELIMIT, "%s: an event %.*s would be past the limit of %d MiB",
                    w->request->name, (uint8_t)prepared[0] << 8 | (uint8_t)prepared[1],
                    prepared + 2, LIMIT_EVENT_BYTES >> 20);
    put_number(&w->out, HEPH_EVENT_MAGIC, 4);
    put_number(&w->out, HEPH_AT_DESCRIPTION + size, 4);
    put_number(&w->out, count.id, 4);
    put_number(&w->out, count.counter, 4);
    put_number(&w->out, ids->substream, 8);
    put_number(&w->out, begin_ns, 8);
    put_number(&w->out, end_ns, 8);
    buffer_append(&w->out, prepared, size);
    return w->out.size < FLUSH_BYTES || flush(w, error);
}

static struct preparer *open_preparer(const struct writer *writer, struct notices *warnings)
{
    return heph_preparer_open(((const struct heph_writer *)writer)->request, warnings);
}

static bool write_record(struct writer *writer, const struct record *record,
                         struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    w->prepared.size = 0;
    return (w->preparer || (w->preparer = open_preparer(writer, w->request->notices))) &&
                   w->preparer->prepare(w->preparer, record, &w->prepared)
               ? write_prepared(writer, w->prepared.data, w->prepared.size, error)
               : fail_memory(error);
}

static void put_loss(struct heph_writer *w, const struct spur_notice *loss)
{
    bool has_begin = loss->begin_ns != SPUR_NO_TIME;
    bool has_times = has_begin && loss->end_ns != SPUR_NO_TIME;
    uint64_t begin_ns = has_begin ? (uint64_t)MAX(loss->begin_ns, 0) : w->latest_ns;
    WARN(w, "losses became options named " HEPH_MISSING_OPTION ", which other readers may refuse");
    put_number(&w->out, HEPH_METADATA_MAGIC, 4);
    put_number(&w->out, HEPH_LOSS_BYTES, 4);
    put_string(&w->out, HEPH_MISSING_OPTION, sizeof HEPH_MISSING_OPTION - 1);
    put_number(&w->out, begin_ns, 8);
    put_number(&w->out, has_times ? (uint64_t)MAX(loss->end_ns, 0) : begin_ns, 8);
    put_number(&w->out, loss->count, 8);
    put_number(&w->out,
               (loss->kind == SPUR_NOTICE_LOST_PACKETS ? HEPH_LOSS_OF_PACKETS : 0) |
                   (has_times ? 0 : HEPH_LOSS_UNTIMED),
               1);
}

static bool write_loss(struct writer *writer, const struct notice *loss, struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    if (!loss->shown.count && loss->shown.begin_ns == SPUR_NO_TIME)
        w->misses_events = true;
    else if (w->tells_losses)
        put_loss(w, &loss->shown);
    return (counters_add_loss(&w->counters, loss) || fail_memory(error)) &&
           (w->out.size < FLUSH_BYTES || flush(w, error));
}

static bool finish(struct writer *writer, struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    if (!w->has_origins[false] && !w->has_origins[true])
        put_epoch(w); /* so that the file can be recognised */
    if (w->has_origins[false] && w->has_origins[true])
        WARN(w, "a file has one origin, so all times now count from the Unix epoch");
    if (w->counters.changed_ids)
        WARN(w, "streams that had the same stream_id got different ones");
    if (w->counters.has_gaps && !w->tells_losses)
        WARN(w, "losses kept their counts, but now lie between two events of their stream");
    if (w->tells_losses ? w->misses_events : w->counters.unshown_losses != 0) {
        heph_put_missing(&w->out);
        WARN(w, "of some losses it says only that events are missing");
    }
    for (size_t i = 0; i < w->request->trace_count; i++)
        if (w->request->traces[i]->environment.count)
            WARN(w, "the trace's environment was left out");
    if (!flush(w, error))
        return false;
    w->is_unfinished = false;
    return true;
}

static void close_writer(struct writer *writer)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    /* A file would be thrown away, but what was sent stays. */
    if (w->is_unfinished) {
        w->out.size = 0;
        heph_put_missing(&w->out);
        flush(w, &(struct spur_error){0});
    }
    buffer_free(&w->out);
    buffer_free(&w->prepared);
    if (w->preparer)
        w->preparer->close(w->preparer);
    counters_free(&w->counters);
    open_tasks_free(&w->tasks);
    free(w);
}

static struct writer *open_writer(const struct write_request *request, struct spur_error *error)
{
    struct heph_writer *w = calloc(1, sizeof *w);
    if (!w) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    w->writer = (struct writer){.write = write_record,
                                .write_loss = write_loss,
                                .open_preparer = open_preparer,
                                .write_prepared = write_prepared,
                                .finish = finish,
                                .close = close_writer};
    w->request = request;
    /* What came from counters goes back to them, and leaves a file that any reader takes. */
    const struct trace *only = request->trace_count == 1 ? request->traces[0] : NULL;
    w->tells_losses = !only || only->stream_count != 1 ||
                      only->streams[0]->open != heph_scanner_open ||
                      ((const struct heph_trace *)only)->tells_losses;
    return &w->writer;
}

const struct sink_format heph_sink = {.has_durations = true, .can_send = true, .open = open_writer};
