/* Reads a store's events, and decodes their values. */
#include "import/stored_trace.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "model/formless.h"
#include "tracer/metadata/crc32c.h"

/* Classes */

struct stored_class {
    struct event_class class;
    uint8_t first_of_row, row_count; /* of the values of its thread's row */
    uint32_t packed_count;           /* of the values that are decoded */
    uint32_t labelled_end;           /* in the frame */
    const struct member *members;
};

static bool decode(const struct event *event, struct spur_value *frame, struct arena *arena,
                   struct spur_error *error)
{
    const struct stored_class *own = (const struct stored_class *)event->class;
    const struct stored_trace *trace = (const struct stored_trace *)own->class.trace;
    const struct packed_head *head = (const struct packed_head *)(uintptr_t)event->position;
    const struct spur_value *row = trace->threads[head->thread] + own->first_of_row;
    for (unsigned i = 0; i < own->row_count; i++)
        frame[i] = row[i];
    const char *at = packed_values(head);
    for (uint32_t i = 0; i < own->packed_count; i++)
        if (!(at = packed_decode(at, &frame[own->row_count + i], arena)))
            return fail_memory(error);
    for (uint32_t i = 0; i < MIN(own->labelled_end, own->row_count + own->packed_count); i++)
        frame[i].type = own->members[i].type->labels ? own->members[i].type : frame[i].type;
    if (own->class.duration_end)
        set_value(&frame[own->class.duration_end - 1], &plain_types[SPUR_KIND_UNSIGNED], 0,
                  head->duration_ns);
    return true;
}

static const struct event_class *narrow(const struct event_class *class, const bool *wanted,
                                        struct arena *arena)
{
    const struct stored_class *own = (const struct stored_class *)class;
    uint32_t count = own->packed_count;
    while (count && !wanted[own->row_count + count - 1])
        count--;
    if (count == own->packed_count)
        return class;
    struct stored_class *copy = arena_copy(arena, own, sizeof *own);
    if (copy)
        copy->packed_count = count;
    return copy ? &copy->class : NULL;
}

struct event_class *stored_class_new(const struct stored_trace *trace, struct literal key,
                                     struct arena *arena)
{
    static const struct member of_row[] = {{"pid", &plain_types[SPUR_KIND_SIGNED]},
                                           {"tid", &plain_types[SPUR_KIND_SIGNED]},
                                           {"thread_name", &plain_types[SPUR_KIND_STRING]}};
    struct class_key parts = class_key_of(key);
    bool has_process = parts.flags & HAS_PROCESS, has_thread = parts.flags & HAS_THREAD;
    uint32_t row_count =
        has_process + has_thread + (has_process && has_thread && trace->names_threads);
    uint32_t count = row_count, context_count = row_count, labelled_end = 0;
    for (const char *at = parts.members; at < parts.end; at += strlen(at + 1) + 2, count++)
        context_count += !(*at & IS_FIELD);
    struct stored_class *own = ARENA_NEW(arena, struct stored_class);
    struct spur_type *scopes = ARENA_ARRAY(arena, struct spur_type, 2);
    struct member *members = ARENA_ARRAY(arena, struct member, count);
    if (!own || !scopes || !members)
        return NULL;
    struct member *next = mempcpy(members, of_row + !has_process, row_count * sizeof *members);
    /* As in Spur's own recordings of a kernel. */
    if (has_thread && !has_process)
        members->name = "vtid";
    for (const char *at = parts.members; at < parts.end; at += strlen(at + 1) + 2) {
        enum value_tag tag = (uint8_t)*at & ~IS_FIELD;
        *next++ = (struct member){at + 1, tag_is_labelled(tag)
                                              ? enumerations_find(&trace->enumerations, tag, at + 1)
                                              : packed_type(tag)};
        labelled_end = tag_is_labelled(tag) ? (uint32_t)(next - members) : labelled_end;
    }
    scopes[0] = (struct spur_type){SPUR_KIND_STRUCT, .member_count = context_count, members};
    scopes[1] = (struct spur_type){SPUR_KIND_STRUCT, .member_count = count - context_count,
                                   members + context_count};
    uint32_t message_end = parts.flags & HAS_MESSAGE ? ++count : 0;
    *own = (struct stored_class){
        {.decode = decode,
         .narrow = narrow,
         .index = OWN_CLASS_INDEX,
         .name = parts.name,
         .level = parts.level,
         .scopes = {[SCOPE_SPECIFIC_CONTEXT] = context_count ? &scopes[0] : NULL,
                    [SCOPE_PAYLOAD] = &scopes[1]},
         .annotations = {parts.flags & IS_BEGIN ? PHASE_BEGIN
                         : parts.flags & IS_END ? PHASE_END
                                                : PHASE_WHOLE,
                         parts.line, parts.file, parts.function,
                         .is_counter = parts.flags & IS_COUNTER},
         .trace = &trace->trace,
         .message_end = message_end},
        !has_process,
        (uint8_t)row_count,
        count - row_count,
        labelled_end,
        members};
    own->class.duration_end = parts.flags & HAS_DURATION ? ++count : 0;
    own->class.frame_size = count;
    return &own->class;
}

/* Scanning */

struct stored_scanner {
    struct scanner scanner;
    const struct stored_stream *stream;
    const struct stored_trace *trace;
    struct scan_request request; /* its first part is the one being read */
    uint64_t done_bytes;
};

static bool fill(const struct stored_scanner *own, struct batch *batch, uint64_t offset,
                 size_t size, struct spur_error *error)
{
    errno = EIO;
    if (!batch_reserve_data(batch, size))
        return fail_memory(error);
    return file_read_at(own->trace->file->fd, batch->data, size, offset) == (ssize_t)size ||
           fail_errno(error, "%s: cannot read the sorted copy of its events",
                      own->trace->trace.path);
}

static bool check_part(const struct stored_scanner *own, struct batch *batch,
                       struct spur_error *error)
{
    const struct store_part *part = &own->stream->parts[own->request.first_part];
    atomic_bool *is_checked = &own->stream->is_checked[own->request.first_part];
    const char *path = own->trace->file->cache_path;
    if (!path || *is_checked)
        return true;
    uint32_t crc = 0;
    for (uint64_t done = 0, size; done < part->size_bytes; done += size) {
        size = MIN(part->size_bytes - done, batch->window_bytes);
        if (!fill(own, batch, part->offset + done, size, error))
            return false;
        crc = spur_crc32c(crc, batch->data, size);
    }
    *is_checked = crc == part->crc;
    if (crc == part->crc)
        return true;
    unlink(path);
    return fail(error, SPUR_EIO,
                "%s: the cache's copy of its events was damaged, and is now deleted; run the "
                "command again",
                own->trace->trace.path);
}

static bool add_gap(const struct stored_scanner *own, struct batch *batch,
                    const struct packed_loss *loss)
{
    const struct stored_trace *trace = own->trace;
    struct spur_error line;
    int64_t begin_ns = stored_time(trace, loss->head.time_ns);
    struct notice notice = notice_of_told_loss(
        &line, trace->trace.path, loss->of_packets, loss->count, begin_ns,
        stored_time(trace, (int64_t)((uint64_t)loss->head.time_ns + loss->head.duration_ns)));
    notice.stream = &own->stream->stream;
    return batch_add_notice(batch, begin_ns, &notice);
}

/* Returns how many bytes it has used, or SIZE_MAX without memory. */
static size_t take_events(const struct stored_scanner *own, struct batch *batch, size_t size)
{
    const struct stored_trace *trace = own->trace;
    bool has_clock = own->stream->stream.clock;
    size_t at = 0;
    for (const struct packed_head *head;
         batch->count < batch->capacity && size - at >= sizeof *head &&
         (head = (const struct packed_head *)(batch->data + at))->size <= size - at;
         at += head->size) {
        if (UNLIKELY(head->class == CLASS_OF_LOSS)) {
            if (!add_gap(own, batch, (const struct packed_loss *)head))
                return SIZE_MAX;
            continue;
        }
        const struct event_class *class =
            LIKELY(head->class != CLASS_IN_EVENT)
                ? trace->classes[head->class]
                : stored_class_new(trace, packed_key(head), &batch->arena);
        if (!class)
            return SIZE_MAX;
        int64_t time_ns = has_clock ? stored_time(trace, head->time_ns) : SPUR_NO_TIME;
        batch->events[batch->count++] =
            (struct event){time_ns,
                           has_clock ? (uint64_t)time_ns - (uint64_t)trace->tick_zero_ns : 0,
                           class,
                           &own->stream->packet,
                           {(uintptr_t)head}};
    }
    return at;
}

static bool read_window(struct stored_scanner *own, struct batch *batch, struct spur_error *error)
{
    const struct store_part *part = &own->stream->parts[own->request.first_part];
    uint64_t offset = part->offset + own->done_bytes;
    size_t size = (size_t)MIN(part->size_bytes - own->done_bytes, batch->window_bytes);
    if (!check_part(own, batch, error) || !fill(own, batch, offset, size, error))
        return false;
    size_t first_bytes = ((const struct packed_head *)batch->data)->size;
    if (first_bytes > size && !fill(own, batch, offset, size = first_bytes, error))
        return false;
    if ((batch->input_bytes = take_events(own, batch, size)) == SIZE_MAX)
        return fail_memory(error);
    own->done_bytes += batch->input_bytes;
    return true;
}

static enum scan_status read_batch(struct scanner *scanner, struct batch *batch)
{
    struct stored_scanner *own = (struct stored_scanner *)scanner;
    struct scan_request *request = &own->request;
    for (; request->first_part < request->end_part; request->first_part++, own->done_bytes = 0) {
        uint64_t part_bytes = own->stream->parts[request->first_part].size_bytes;
        if (own->done_bytes == part_bytes ||
            !stream_part_may_meet(&own->stream->stream, request->first_part, request->range))
            continue;
        struct spur_error error;
        if (read_window(own, batch, &error))
            return SCAN_BATCH;
        own->done_bytes = part_bytes;
        struct notice notice = notice_of_line(&error, "an unreadable copy");
        notice.stream = &own->stream->stream;
        return error.code != SPUR_ENOMEM && batch_add_notice(batch, SPUR_NO_TIME, &notice)
                   ? SCAN_BATCH
                   : SCAN_FAILED;
    }
    return SCAN_END;
}

static void close_scanner(struct scanner *scanner)
{
    free(scanner);
}

struct scanner *stored_scanner_open(const struct stream *stream, const struct scan_request *request)
{
    struct stored_scanner *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (struct stored_scanner){{read_batch, close_scanner},
                                   (const struct stored_stream *)stream,
                                   (const struct stored_trace *)stream->trace,
                                   *request,
                                   0};
    return &own->scanner;
}
