/* Writes events from any source as CTF: a directory for each trace, and a file for each stream. */
#include <inttypes.h>
#include <sys/random.h>

#include "formats/ctf/ctf.h"
#include "formats/ctf/instance.h"
#include "formats/ctf/writer/classes.h"
#include "formats/ctf/writer/copy.h"
#include "formats/ctf/writer/packets.h"
#include "formats/ctf/writer/transcribe.h"
#include "model/meaning.h"

enum {
    /* Until there are this many, an array's length is part of the class, which adds no field. */
    CLASSES_BEFORE_COUNTS = 64,
    ALL_CLASSES_BEFORE_COUNTS = 20000,
    MOST_HELD_BYTES = 96 << 20,
    MOST_LANES = 64,
    MOST_FILES = 100000,
    LOOKAHEAD_EVENTS = 8,
};

struct written_trace {
    struct written_schema written;
    struct folder *folder;
    struct table stream_ids; /* that are taken, with their classes */
};

struct written_stream {
    const struct written_stream_class *class;
    struct packet_writer packets;
};

struct held_loss {
    struct spur_notice shown;
    bool is_missing; /* it goes into the manifest */
};

/* A stream of the source. It has several files if its contexts differ in shape or its time goes
 * back. */
struct source_stream {
    const struct stream *stream;
    struct written_trace *trace;
    struct written_stream *latest;
    /* A packet known to have that file's context. An address holds for only one run of events. */
    const struct packet *context_packet;
    uint64_t context_run;
    /* Held until an event gives the packets their context, or one of them its end. */
    VECTOR(struct held_loss) losses;
};

struct class_memory {
    const struct written_class *latest;
    size_t class_count;
    const struct event_class *transcribed;     /* the source's class, if it has a transcription */
    const struct transcription *transcription; /* to the latest */
};

struct ctf_writer {
    struct writer writer;
    const struct write_request *request;
    struct folder *folders;
    struct written_trace *traces;
    struct class_memory *classes; /* by index */
    struct table known;           /* traces and streams, by address; files, by source and class */
    VECTOR(struct source_stream *) sources;
    VECTOR(struct written_stream *) streams;
    struct source_stream *recent[64];
    uint64_t run_count;
    struct encoder context;
    struct encoder body;
    struct packet_supplies supplies;
};

static COLD struct source_stream *look_up_source(struct ctf_writer *w, const struct stream *stream)
{
    struct source_stream *source = table_get(&w->known, &stream, sizeof(const struct stream *));
    if (source)
        return source;
    source = ARENA_NEW(&w->known.keys, struct source_stream);
    if (!source || !VECTOR_PUSH(&w->sources, source) ||
        !table_put(&w->known, &stream, sizeof(const struct stream *), source))
        return NULL;
    source->stream = stream;
    source->trace = table_get(&w->known, &stream->trace, sizeof(const struct trace *));
    return source;
}

static ALWAYS_INLINE struct source_stream *find_source(struct ctf_writer *w,
                                                       const struct stream *stream)
{
    struct source_stream **recent =
        &w->recent[(uintptr_t)stream * UINT64_C(0x9E3779B97F4A7C15) >> 58];
    if (UNLIKELY(!*recent || (*recent)->stream != stream))
        *recent = look_up_source(w, stream);
    return *recent;
}

/* Readers would join two files of the same class and ID. */
static bool take_stream_id(struct written_trace *trace, uint64_t class_id, uint64_t *id)
{
    uint64_t key[] = {class_id, *id};
    for (uint64_t spare = trace->stream_ids.count; table_get(&trace->stream_ids, key, sizeof key);
         spare++)
        key[1] = spare;
    *id = key[1];
    return table_put(&trace->stream_ids, key, sizeof key, trace);
}

static COLD struct written_stream *find_file(struct ctf_writer *w, struct source_stream *source,
                                             const struct written_stream_class *class,
                                             uintptr_t lane, struct spur_error *error)
{
    const uintptr_t key[] = {(uintptr_t)source, (uintptr_t) class, lane};
    struct written_stream *stream = table_get(&w->known, key, sizeof key);
    if (stream)
        return stream;
    struct written_schema *written = &source->trace->written;
    uint64_t id = source->stream->id;
    stream = ARENA_NEW(&w->known.keys, struct written_stream);
    if (w->streams.count == MOST_FILES) {
        error_set(error, SPUR_ELIMIT, "%s: it would have more than %d stream files",
                  w->request->name, MOST_FILES);
        return NULL;
    }
    if (!stream || !VECTOR_PUSH(&w->streams, stream) ||
        !table_put(&w->known, key, sizeof key, stream) ||
        !take_stream_id(source->trace, class->class.id, &id)) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    stream->class = class;
    stream->packets = (struct packet_writer){
        .form = classes_head_form(written, class->class.clock != NULL),
        .supplies = &w->supplies,
        .head =
            {.numbers = {[CTF_ROLE_STREAM_CLASS_ID] = class->class.id, [CTF_ROLE_STREAM_ID] = id},
             .uuid = written->schema.uuid},
    };
    return stream_file_init(&stream->packets.file, source->trace->folder, source->stream->name,
                            error)
               ? stream
               : NULL;
}

/* The first tick at or after a time, or the nearest that there is. */
static uint64_t ticks_at(const struct clock *clock, int64_t time_ns)
{
    int128_t since_ns = (int128_t)time_ns - (int128_t)clock->offset_s * NS_PER_S;
    if (since_ns <= 0)
        return 0;
    uint128_t whole = (uint128_t)since_ns / NS_PER_S * clock->frequency_hz;
    uint128_t ticks =
        whole + ((uint128_t)since_ns % NS_PER_S * clock->frequency_hz + NS_PER_S - 1) / NS_PER_S;
    return (uint64_t)MIN(ticks - MIN(ticks, clock->offset_ticks), UINT64_MAX);
}

static bool is_open_ended(const struct spur_notice *loss)
{
    return !loss->count && loss->begin_ns != SPUR_NO_TIME && loss->end_ns == SPUR_NO_TIME;
}

static bool ends_at_next_packet(const struct source_stream *source, const struct spur_notice *loss)
{
    return source->trace->written.dialect == CTF_DIALECT_1_6 ||
           loss->kind == SPUR_NOTICE_LOST_PACKETS;
}

/* Such a loss goes to a file of its own, beside the latest, if its stream has events within it. */
static COLD struct written_stream *
find_file_for_losses(struct ctf_writer *w, struct source_stream *source, struct spur_error *error)
{
    struct written_stream *file = find_file(w, source, source->latest->class, MOST_LANES, error);
    return file && packets_set_context(&file->packets, &w->context,
                                       source->latest->packets.head.process_instance, error)
               ? file
               : NULL;
}

/* Only a loss in the file that has a CPU's switches puts in doubt which thread ran there. */
static struct written_stream *find_file_of_switches(const struct ctf_writer *w,
                                                    const struct source_stream *source)
{
    const struct written_schema *written = &source->trace->written;
    const struct written_stream_class *latest = source->latest->class;
    for (size_t i = 0; i < written->stream_classes.count && !latest->has_switches; i++) {
        const struct written_stream_class *class = written->stream_classes.items[i];
        const uintptr_t key[] = {(uintptr_t)source, (uintptr_t) class, 0};
        struct written_stream *file =
            class->has_switches && class->class.clock == latest->class.clock
                ? table_get(&w->known, key, sizeof key)
                : NULL;
        if (file)
            return file;
    }
    return source->latest;
}

/* next_ns is the time of the stream's next event, or SPUR_NO_TIME if it has no more. */
static bool write_held_loss(struct ctf_writer *w, struct source_stream *source,
                            struct held_loss held, int64_t next_ns, struct spur_error *error)
{
    const struct clock *clock = source->latest->class->class.clock;
    const struct write_request *request = source->trace->written.request;
    struct spur_notice *shown = &held.shown;
    if (is_open_ended(shown)) {
        shown->end_ns = next_ns;
        held.is_missing = next_ns == SPUR_NO_TIME;
    }
    if (held.is_missing && !folder_note_missing(source->trace->folder, shown->message))
        return fail_memory(error);
    bool has_times = clock && shown->begin_ns != SPUR_NO_TIME;
    struct written_loss loss = {shown->kind == SPUR_NOTICE_LOST_PACKETS && !held.is_missing,
                                has_times,
                                held.is_missing,
                                shown->count,
                                has_times ? ticks_at(clock, shown->begin_ns) : 0,
                                has_times ? ticks_at(clock, MAX(shown->begin_ns, shown->end_ns))
                                          : 0};
    if (clock && !has_times && !held.is_missing)
        notices_warn_once(request->notices,
                          "%s: losses with no time got that of the packets around them",
                          request->name);
    if (has_times && shown->begin_ns < clock_to_ns(clock, 0))
        notices_warn_once(request->notices,
                          "%s: losses before the start of the output's clock were moved to it",
                          request->name);
    bool is_apart = ends_at_next_packet(source, shown) && has_times && next_ns != SPUR_NO_TIME &&
                    next_ns < shown->end_ns;
    struct written_stream *file = is_apart    ? find_file_for_losses(w, source, error)
                                  : has_times ? find_file_of_switches(w, source)
                                              : source->latest;
    return file && packets_add_loss(&file->packets, &loss, error);
}

static COLD bool write_held_losses(struct ctf_writer *w, struct source_stream *source,
                                   int64_t next_ns, struct spur_error *error)
{
    for (size_t i = 0; i < source->losses.count; i++)
        if (!write_held_loss(w, source, source->losses.items[i], next_ns, error))
            return false;
    source->losses.count = 0;
    return true;
}

static bool write_loss(struct writer *writer, const struct notice *loss, struct spur_error *error)
{
    struct ctf_writer *w = (struct ctf_writer *)writer;
    if (!loss->stream) {
        struct written_trace *trace =
            table_get(&w->known, &loss->trace, sizeof(const struct trace *));
        return folder_note_missing((trace ? trace : w->traces)->folder, notice_reason(loss)) ||
               fail_memory(error);
    }
    /* Given a place in time, it would be left out of a later cut that it may bear on. */
    struct held_loss held = {loss->shown, !loss->shown.count &&
                                              loss->shown.begin_ns == SPUR_NO_TIME &&
                                              (loss->stream->clock || loss->was_reported)};
    held.shown.message = held.is_missing || is_open_ended(&held.shown)
                             ? arena_printf(&w->known.keys, "%s", notice_reason(loss))
                             : "";
    struct source_stream *source = find_source(w, loss->stream);
    if (!held.shown.message || !source || !VECTOR_PUSH(&source->losses, held))
        return fail_memory(error);
    struct written_schema *written = &source->trace->written;
    if (loss->shown.begin_ns != SPUR_NO_TIME)
        written->earliest_loss_ns = MIN(written->earliest_loss_ns, loss->shown.begin_ns);
    return !source->latest || source->losses.count > 1 || is_open_ended(&held.shown) ||
           ends_at_next_packet(source, &held.shown) ||
           write_held_losses(w, source, SPUR_NO_TIME, error);
}

static ALWAYS_INLINE bool encode(struct ctf_writer *w, const struct written_class *class,
                                 const struct record *record)
{
    encoder_clear(&w->context);
    encoder_clear(&w->body);
    bool suits =
        class->phase == record->phase && class->has_message == record_has_message(record) &&
        encode_scope(&w->context, class->scopes[SCOPE_PACKET_CONTEXT], record->packet_context);
    for (enum scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++)
        suits = suits && (!class->scopes[scope] ||
                          encode_scope(&w->body, class->scopes[scope], record->frame));
    return suits;
}

static NOINLINE const struct written_class *encode_anew(struct ctf_writer *w,
                                                        struct written_schema *written,
                                                        const struct record *record,
                                                        struct spur_error *error)
{
    struct class_memory *memory = &w->classes[record->class->index];
    bool is_own = record->class->index == OWN_CLASS_INDEX;
    size_t count_before = written->class_count;
    bool counts = (!is_own && memory->class_count >= CLASSES_BEFORE_COUNTS) ||
                  count_before >= ALL_CLASSES_BEFORE_COUNTS;
    const struct written_class *class = classes_find(written, record, counts, error);
    if (!class)
        return NULL;
    if (written->class_count > count_before && meaning_is_switch(meaning_of(record->class).kind))
        class->stream_class->has_switches = true;
    memory->class_count += written->class_count - count_before;
    memory->latest = is_own ? NULL : class;
    /* A class that needs a second form has values that decide it, and so must be decoded. */
    bool may_transcribe = !is_own && memory->class_count == 1 && ctf_schema_of(written->trace);
    if (may_transcribe && written->class_count > count_before)
        memory->transcription = transcription_make(record, class, &written->schema.arena);
    memory->transcribed = may_transcribe && memory->transcription ? record->class : NULL;
    if (encode(w, class, record))
        return class;
    if (w->context.out.failed || w->body.out.failed)
        error_set(error, SPUR_ENOMEM, "out of memory");
    else
        error_set(error, SPUR_ELIMIT, "%s: an event %s has an integer of more than %d bits",
                  w->request->name, record->class->name ? record->class->name : "",
                  LIMIT_SCALAR_BITS);
    return NULL;
}

static COLD bool switch_file(struct ctf_writer *w, struct source_stream *source,
                             const struct written_class *class, struct spur_error *error)
{
    if (source->latest)
        notices_warn_once(w->request->notices,
                          source->stream->clock
                              ? "%s: events whose contexts differ in shape went to separate "
                                "streams, so those of one instant may change places"
                              : "%s: events whose contexts differ in shape went to separate "
                                "streams, and with no clock their order is lost",
                          w->request->name);
    source->latest = find_file(w, source, class->stream_class, 0, error);
    return source->latest != NULL;
}

/* Other readers refuse a stream whose time goes back, so it goes on in a file that is not so far.
 */
static COLD bool step_back(struct ctf_writer *w, struct source_stream *source, uint64_t ticks,
                           struct spur_error *error)
{
    const struct written_stream_class *class = source->latest->class;
    source->context_packet = NULL;
    for (uintptr_t lane = 0; lane < MOST_LANES; lane++) {
        if (!(source->latest = find_file(w, source, class, lane, error)))
            return false;
        if (source->latest->packets.highest_ticks <= ticks) {
            notices_warn_once(w->request->notices,
                              "%s: where time goes back, events went to a separate stream, so they "
                              "now come in order of time",
                              w->request->name);
            return true;
        }
    }
    notices_warn_once(w->request->notices,
                      "%s: time goes back too often to be kept apart in %d streams, so other "
                      "readers may refuse it",
                      w->request->name, MOST_LANES);
    return true;
}

static bool flush_all(struct ctf_writer *w, struct spur_error *error)
{
    for (size_t i = 0; i < w->streams.count; i++)
        if (!packets_flush(&w->streams.items[i]->packets, error))
            return false;
    return true;
}

/* Packets that report a loss come last, since ending one early narrows the time of its loss. */
static COLD bool release_memory(struct ctf_writer *w, struct spur_error *error)
{
    for (int round = 0; round < 2 && w->supplies.held_bytes > MOST_HELD_BYTES / 2; round++)
        for (size_t i = 0; i < w->streams.count; i++) {
            struct packet_writer *packets = &w->streams.items[i]->packets;
            if ((round || !packets->follows_loss) && !packets_release(packets, error))
                return false;
        }
    return true;
}

/* *ticks starts as the source's. */
static ALWAYS_INLINE bool take_ticks(const struct ctf_writer *w,
                                     const struct written_stream_class *class, int64_t time_ns,
                                     uint64_t *ticks, struct spur_error *error)
{
    const struct clock *clock = class->class.clock;
    if (!clock || !class->counts_ns) {
        *ticks = clock ? *ticks : 0;
        return true;
    }
    int128_t since_ns =
        (int128_t)time_ns - (int128_t)clock->offset_s * NS_PER_S - clock->offset_ticks;
    *ticks = (uint64_t)since_ns;
    return since_ns >= 0 ||
           fail(error, SPUR_EUNSUPPORTED,
                "%s: an event at %" PRId64 " ns comes before the start of the output's clock; move "
                "the times with --clock-offset",
                w->request->name, time_ns);
}

static ALWAYS_INLINE bool check_size(const struct ctf_writer *w, const struct event_class *class,
                                     size_t size_bytes, struct spur_error *error)
{
    return LIKELY(size_bytes <= LIMIT_EVENT_BYTES - (64 << 10)) ||
           fail(error, SPUR_ELIMIT, "%s: an event %s would be past the limit of %d MiB",
                w->request->name, class->name ? class->name : "", LIMIT_EVENT_BYTES >> 20);
}

static bool write_record(struct writer *writer, const struct record *record,
                         struct spur_error *error)
{
    struct ctf_writer *w = (struct ctf_writer *)writer;
    struct source_stream *source = find_source(w, record->stream);
    if (UNLIKELY(!source))
        return fail_memory(error);
    const struct written_class *class = w->classes[record->class->index].latest;
    if (UNLIKELY(!class || !encode(w, class, record)) &&
        !(class = encode_anew(w, &source->trace->written, record, error)))
        return false;
    if (!check_size(w, record->class, w->body.out.size + w->context.out.size, error))
        return false;
    if (UNLIKELY(!source->latest || source->latest->class != class->stream_class) &&
        !switch_file(w, source, class, error))
        return false;
    const struct clock *clock = class->stream_class->class.clock;
    uint64_t ticks =
        clock && record->phase == PHASE_END ? ticks_at(clock, record->time_ns) : record->ticks;
    if (!take_ticks(w, class->stream_class, record->time_ns, &ticks, error) ||
        (UNLIKELY(ticks < source->latest->packets.event_ticks) &&
         !step_back(w, source, ticks, error)))
        return false;
    struct packet_writer *packets = &source->latest->packets;
    char *out;
    if (!packets_set_context(packets, &w->context, instance_to_stored(record->process_instance),
                             error) ||
        (source->losses.count && !write_held_losses(w, source, record->time_ns, error)) ||
        !(out = packets_start_event(packets, &class->head, ticks, error)))
        return false;
    const struct buffer *body = &w->body.out;
    if (body->size && (out = output_room(&packets->events, out, body->size)))
        out = mempcpy(out, body->data, body->size);
    return packets_end_event(packets, out, encoder_spare_bits(&w->body), error) &&
           (w->supplies.held_bytes < MOST_HELD_BYTES || release_memory(w, error));
}

/* Whether the event goes to the stream's latest file, with the context that its packet has there.
 */
static NOINLINE bool keeps_context(struct ctf_writer *w, struct source_stream *source,
                                   const struct written_class *class, const struct packet *packet)
{
    const struct buffer *present = &source->latest->packets.context, *wanted = &w->context.out;
    encoder_clear(&w->context);
    if (!encode_scope(&w->context, class->scopes[SCOPE_PACKET_CONTEXT], packet->context) ||
        source->latest->packets.head.process_instance !=
            instance_to_stored(packet->process_instance) ||
        wanted->size != present->size ||
        (wanted->size && memcmp(wanted->data, present->data, wanted->size) != 0))
        return false;
    source->context_packet = packet;
    source->context_run = w->run_count;
    return true;
}

/* Takes only events that need nothing new: no class, file or context. */
static bool write_undecoded(struct writer *writer, const struct event *const *events, size_t count,
                            size_t *taken, struct spur_error *error)
{
    struct ctf_writer *w = (struct ctf_writer *)writer;
    size_t i = 0;
    w->run_count++;
    for (; i < count && w->supplies.held_bytes < MOST_HELD_BYTES; i++) {
        const struct event *event = events[i];
        const struct class_memory *memory = &w->classes[event->class->index];
        if (memory->transcribed != event->class || event->position % 8)
            break;
        if (i + 2 * LOOKAHEAD_EVENTS < count &&
            w->classes[events[i + LOOKAHEAD_EVENTS]->class->index].transcribed) {
            __builtin_prefetch(events[i + 2 * LOOKAHEAD_EVENTS]);
            __builtin_prefetch(transcription_input(events[i + LOOKAHEAD_EVENTS]));
        }
        const struct written_class *class = memory->latest;
        struct source_stream *source = find_source(w, event->packet->stream);
        if (UNLIKELY(!source || !source->latest || source->latest->class != class->stream_class ||
                     source->losses.count))
            break;
        if (UNLIKELY(source->context_run != w->run_count ||
                     source->context_packet != event->packet) &&
            !keeps_context(w, source, class, event->packet))
            break;
        struct packet_writer *packets = &source->latest->packets;
        uint64_t ticks = event->ticks;
        if (!take_ticks(w, class->stream_class, event->time_ns, &ticks, error))
            return false;
        if (UNLIKELY(ticks < packets->event_ticks))
            break;
        char *out = packets_start_event(packets, &class->head, ticks, error);
        if (!out)
            return false;
        size_t start = packets->events.size;
        out = transcription_run(memory->transcription, event, &packets->events, out);
        if (!packets_end_event(packets, out, 0, error) ||
            !check_size(w, event->class, packets->events.size - start, error))
            return false;
    }
    *taken = i;
    return true;
}

static bool write_last_losses(struct ctf_writer *w, struct source_stream *source,
                              struct spur_error *error)
{
    if (!source->latest) {
        const struct written_stream_class *class =
            classes_find_bare_stream(&source->trace->written, source->stream, error);
        source->latest = class ? find_file(w, source, class, 0, error) : NULL;
    }
    return source->latest && write_held_losses(w, source, SPUR_NO_TIME, error);
}

static void catch_up(struct writer *writer)
{
    backlog_work(&((struct ctf_writer *)writer)->supplies.backlog);
}

static bool finish(struct writer *writer, struct spur_error *error)
{
    struct ctf_writer *w = (struct ctf_writer *)writer;
    const struct write_request *request = w->request;
    bool written = true;
    for (size_t i = 0; written && i < w->sources.count; i++)
        written =
            !w->sources.items[i]->losses.count || write_last_losses(w, w->sources.items[i], error);
    written = written && flush_all(w, error) && backlog_finish(&w->supplies.backlog, error);
    for (size_t i = 0; written && i < request->trace_count; i++) {
        struct buffer text = {0};
        written = classes_describe(&w->traces[i].written, &text, error) &&
                  folder_write_metadata(&w->folders[i], w->traces[i].written.dialect, &text, error);
        buffer_free(&text);
    }
    if (w->context.changed_text || w->body.changed_text)
        notices_warn_once(request->notices, "%s: zero bytes in strings became U+FFFD",
                          request->name);
    if (seal_is_used(w->traces->written.seal))
        notices_warn_once(request->notices,
                          seal_changes_bytes(w->traces->written.seal)
                              ? "%s: only Spur can open a trace whose packets are compressed or "
                                "encrypted; other readers will not"
                              : "%s: only Spur checks these checksums; other readers ignore them, "
                                "or will not open the trace",
                          request->name);
    return written;
}

static void close_writer(struct writer *writer)
{
    struct ctf_writer *w = (struct ctf_writer *)writer;
    for (size_t i = 0; i < w->sources.count; i++)
        VECTOR_FREE(&w->sources.items[i]->losses);
    for (size_t i = 0; i < w->streams.count; i++)
        packets_free(&w->streams.items[i]->packets);
    for (size_t i = 0; w->traces && i < w->request->trace_count; i++) {
        classes_free(&w->traces[i].written);
        table_free(&w->traces[i].stream_ids);
    }
    folders_free(w->folders, w->request->trace_count);
    VECTOR_FREE(&w->sources);
    VECTOR_FREE(&w->streams);
    table_free(&w->known);
    buffer_free(&w->context.out);
    buffer_free(&w->body.out);
    buffer_free(&w->supplies.sealed);
    backlog_free(&w->supplies.backlog);
    explicit_bzero(&w->supplies.key, sizeof w->supplies.key);
    free(w->traces);
    free(w->classes);
    free(w);
}

/*
 * Readers join directories that have the same UUID, and two cuts of one trace number their classes
 * differently. So the source's is never kept, and only CTF 1.6, which must have one, gets a new
 * one.
 */
static bool make_uuid(struct ctf_schema *schema, struct spur_error *error)
{
    uint8_t *uuid = schema->uuid;
    if (getrandom(uuid, CTF_UUID_BYTES, 0) != CTF_UUID_BYTES)
        return fail_errno(error, "cannot make a UUID");
    uuid[6] = (uuid[6] & 0x0F) | 0x40;
    uuid[8] = (uuid[8] & 0x3F) | 0x80;
    return schema->has_uuid = true;
}

static bool start(struct ctf_writer *w, struct spur_error *error)
{
    const struct write_request *request = w->request;
    struct seal seal = {request->seal.compression,
                        request->seal.key_path ? SEAL_AES_256_GCM : SEAL_UNENCRYPTED,
                        request->seal.checksum};
    w->traces = calloc(request->trace_count, sizeof *w->traces);
    w->classes = calloc(request->class_index_count, sizeof *w->classes);
    if (!w->traces || !w->classes)
        return fail_memory(error);
    if ((seal.cipher && !seal_load_key(request->seal.key_path, &w->supplies.key, error)) ||
        !(w->folders = folders_make(request, error)))
        return false;
    origins_warn_of_mix(request);
    enum origins origins = origins_choose(request);
    for (size_t i = 0; i < request->trace_count; i++) {
        struct written_trace *trace = &w->traces[i];
        trace->written = (struct written_schema){.request = request,
                                                 .trace = request->traces[i],
                                                 .dialect = dialect_named(request->format),
                                                 .seal = seal,
                                                 .origins = origins};
        trace->folder = &w->folders[i];
        struct head_form form = classes_head_form(&trace->written, false);
        trace->folder->crcs_at = head_crcs_at(form);
        trace->folder->process_at = head_process_at(form);
        if (!table_put(&w->known, &request->traces[i], sizeof(struct trace *), trace))
            return fail_memory(error);
        if (trace->written.dialect == CTF_DIALECT_1_6 && !make_uuid(&trace->written.schema, error))
            return false;
    }
    return true;
}

static struct writer *open_writer(const struct write_request *request, struct spur_error *error)
{
    struct ctf_writer *w = calloc(1, sizeof *w);
    if (!w) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    w->writer = (struct writer){.write = write_record,
                                .write_undecoded = write_undecoded,
                                .write_loss = write_loss,
                                .catch_up = catch_up,
                                .finish = finish,
                                .close = close_writer};
    w->request = request;
    pthread_mutex_init(&w->supplies.backlog.mutex, NULL);
    if (start(w, error))
        return &w->writer;
    close_writer(&w->writer);
    return NULL;
}

const struct sink_format ctf_sink = {.is_directory = true,
                                     .takes_seals = true,
                                     .keeps_owners = true,
                                     .open = open_writer,
                                     .copy = ctf_copy};
