/* From directories to traces: loading metadata, joining the chunks of one trace, listing files. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/directory.h"
#include "base/file.h"
#include "base/same_path.h"
#include "formats/ctf/ctf.h"
#include "formats/ctf/metadata/amend.h"
#include "formats/ctf/metadata/firmware.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/metadata/salvage.h"
#include "formats/ctf/reader/completeness.h"
#include "formats/ctf/reader/native_order.h"
#include "formats/ctf/reader/offsets.h"
#include "formats/ctf/reader/packet_times.h"
#include "formats/ctf/reader/restarts.h"
#include "formats/ctf/reader/snapshots.h"
#include "formats/ctf/reader/survey.h"
#include "formats/ctf/reader/thread_notes.h"
#include "formats/ctf/reader/trial.h"
#include "model/limits.h"

#define METADATA_NAME "metadata"

struct ctf_trace {
    struct trace trace;
    struct arena arena;
    struct ctf_schema *schema;
    struct program program;
    struct seal_key key;
    const struct extents *extents; /* or NULL; only while opening */
    VECTOR(struct data_file) files;
};

/* One claimed location. Those of one trace are its chunks: snapshots, or a rotated session. */
struct chunk {
    const struct location *location;
    const char *metadata_path;
    struct ctf_schema *schema; /* only the chunk with the fullest one keeps it */
    struct manifest manifest;
    bool shares_metadata; /* with an earlier one */
    size_t first_file;    /* of the trace's */
    size_t file_count;
    /* The chunks that have one UUID are one snapshot. */
    uint32_t snapshot;
    uint8_t uuid[CTF_UUID_BYTES];
    int64_t moved_ns;    /* by which a first one's clock was made to agree with another trace's */
    struct trace *alone; /* a first one as it reads by itself, or NULL */
    struct chunk *first; /* of the same trace; NULL if the metadata did not load */
    struct chunk *next;
    struct chunk *last; /* set in the first, as is the schema */
};

static bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static char *find_metadata(const struct location *location, struct arena *arena)
{
    if (location->metadata_path)
        return arena_printf(arena, "%s", location->metadata_path);
    if (location->is_directory)
        return path_join(arena, location->path, METADATA_NAME);
    int directory_size = (int)(path_name(location->path) - location->path);
    return arena_printf(arena, "%.*s" METADATA_NAME, directory_size, location->path);
}

/* A file that the user names is one stream of the trace around it, or that trace's metadata. */
static bool claims(const struct location *location, bool *failed)
{
    if (location->metadata_path)
        return true;
    if (!location->is_directory && location->relative_path[0])
        return false;
    struct arena arena = {0};
    const char *path = find_metadata(location, &arena);
    bool found = path && is_regular_file(path);
    *failed |= !path;
    arena_free(&arena);
    return found;
}

static bool describe(const struct location *location, struct buffer *out, struct notices *notices,
                     struct spur_error *error)
{
    struct arena arena = {0};
    struct buffer raw = {0};
    const char *path = find_metadata(location, &arena);
    bool described = path ? file_load(path, LIMIT_METADATA_BYTES, &raw, error) &&
                                ctf_metadata_unwrap(path, raw.data, raw.size, out, notices, error)
                          : fail_memory(error);
    buffer_free(&raw);
    arena_free(&arena);
    return described;
}

static struct ctf_schema *load_schema(const char *path, struct notices *notices)
{
    struct buffer raw = {0};
    struct spur_error error;
    struct ctf_schema *schema = NULL;
    bool is_loaded = file_load(path, LIMIT_METADATA_BYTES, &raw, &error);
    bool is_sound =
        is_loaded && (schema = ctf_metadata_parse(path, raw.data, raw.size, notices, &error));
    if (is_loaded && !is_sound)
        schema = ctf_metadata_salvage(path, raw.data, raw.size, &error);
    if (is_loaded && !schema)
        schema = ctf_metadata_drop_invalid(path, raw.data, raw.size, &error);
    if (!is_sound)
        notices_add_error(notices, &error);
    buffer_free(&raw);
    return schema;
}

static size_t count_event_classes(const struct ctf_schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->stream_class_count; i++)
        count += schema->stream_classes[i].event_class_count;
    return count;
}

static size_t count_classes(const struct ctf_schema *schema)
{
    return schema->stream_class_count + count_event_classes(schema);
}

static bool same_trace(const struct ctf_schema *a, const struct ctf_schema *b)
{
    /* In CTF 2 a uid is unique only together with a name. */
    bool identified = a->identity.uid && (a->identity.name || strcmp(a->format, "ctf2") != 0);
    return identified && strcmp(a->format, b->format) == 0 &&
           identity_compare(&a->identity, &b->identity) == 0;
}

static void join(struct chunk *first, struct chunk *chunk)
{
    first->last->next = chunk;
    do {
        first->last = first->last->next;
        first->last->first = first;
    } while (first->last->next);
    /* Later chunks only ever add classes, so the fullest metadata describes them all. */
    if (chunk->schema && count_classes(chunk->schema) > count_classes(first->schema)) {
        struct ctf_schema *fuller = chunk->schema;
        chunk->schema = first->schema;
        first->schema = fuller;
    }
    ctf_schema_free(chunk->schema);
    chunk->schema = NULL;
}

static bool may_join(const struct chunk *first, const struct chunk *chunk)
{
    return first->first == first && first->location->shift_ns == chunk->location->shift_ns;
}

static void load_manifest(struct chunk *chunk, struct arena *arena, struct notices *notices)
{
    struct spur_error error;
    if (!manifest_parse(&chunk->manifest, chunk->metadata_path, chunk->schema->text,
                        chunk->schema->text_size, arena, &error))
        notices_add_error(notices, &error);
}

static void load_chunk(struct chunk *chunks, struct chunk *chunk, struct arena *arena,
                       struct notices *notices)
{
    for (struct chunk *other = chunks; other < chunk; other++)
        if (may_join(other, chunk) && strcmp(other->metadata_path, chunk->metadata_path) == 0) {
            chunk->manifest = other->manifest;
            chunk->shares_metadata = true;
            join(other, chunk);
            return;
        }
    chunk->schema = load_schema(chunk->metadata_path, notices);
    if (!chunk->schema)
        return;
    load_manifest(chunk, arena, notices);
    for (struct chunk *other = chunks; other < chunk; other++)
        if (may_join(other, chunk) && same_trace(other->schema, chunk->schema)) {
            join(other, chunk);
            return;
        }
    chunk->first = chunk->last = chunk;
    memcpy(chunk->uuid, chunk->schema->uuid, CTF_UUID_BYTES);
}

static bool add_file(struct ctf_trace *trace, const char *path, const struct stat *metadata,
                     struct notices *notices)
{
    struct stat status;
    struct spur_error error;
    if (stat(path, &status) < 0) {
        error_set_errno(&error, "%s", path);
        notices_add_error(notices, &error);
        return true;
    }
    bool is_metadata = status.st_dev == metadata->st_dev && status.st_ino == metadata->st_ino;
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || is_metadata)
        return true;
    struct extent *extent = trace->extents ? extents_find(trace->extents, path) : NULL;
    if (trace->extents && (!extent || extent->end == 0))
        return true;
    char *copy = arena_string(&trace->arena, path, strlen(path));
    return copy &&
           VECTOR_PUSH(&trace->files,
                       (struct data_file){copy, path_name(copy),
                                          extent ? extent->end : (uint64_t)status.st_size, extent});
}

static bool is_one_stream(const struct chunk *chunk)
{
    return !chunk->location->is_directory &&
           strcmp(chunk->location->path, chunk->metadata_path) != 0;
}

static const char *directory_of(const struct chunk *chunk, struct arena *arena)
{
    const struct location *location = chunk->location;
    return location->is_directory ? location->path : path_parent(arena, location->path);
}

/* Whether the user named a file, and also the whole trace around it. */
static bool is_named_twice(const struct chunk *chunks, size_t count, const struct chunk *chunk,
                           struct arena *scratch)
{
    for (size_t i = 0; i < count && !chunk->location->is_directory; i++) {
        const struct chunk *other = &chunks[i];
        bool is_wider =
            other->location->is_directory || (is_one_stream(chunk) && !is_one_stream(other));
        if (is_wider && paths_are_same(directory_of(chunk, scratch), directory_of(other, scratch)))
            return true;
    }
    return false;
}

static bool add_chunk_files(struct ctf_trace *trace, const struct chunk *chunk,
                            struct arena *scratch, struct notices *notices)
{
    struct stat metadata = {0};
    stat(chunk->metadata_path, &metadata);
    if (is_one_stream(chunk))
        return add_file(trace, chunk->location->path, &metadata, notices);
    const char *path = directory_of(chunk, scratch);
    struct directory directory = {0};
    struct spur_error error;
    bool added = path != NULL;
    if (added && !directory_list(path, scratch, &directory, &error))
        notices_add_error(notices, &error);
    for (size_t i = 0; added && i < directory.count; i++)
        if (strcmp(path_name(directory.items[i]), METADATA_NAME) != 0)
            added = add_file(trace, directory.items[i], &metadata, notices);
    VECTOR_FREE(&directory);
    return added;
}

static bool describe_trace(struct ctf_trace *ctf, const struct chunk *first)
{
    const struct ctf_schema *schema = ctf->schema;
    const char *host = environment_text(&schema->environment, "hostname", false);
    const char *below = first->next ? "" : first->location->relative_path;
    struct trace *trace = &ctf->trace;
    trace->format = schema->format;
    trace->path = arena_printf(&ctf->arena, "%s", first->location->path);
    trace->title =
        arena_printf(&ctf->arena, "%s%s%s", host ? host : "", host && *below ? "/" : "", below);
    trace->identity = schema->identity;
    if (!trace->identity.name)
        trace->identity.name = trace->title;
    trace->environment = schema->environment;
    trace->has_checksums = schema->crcs_at;
    trace->has_process_instances = schema->process_at;
    /* A conversion that leaves events out also leaves the UUID out. */
    trace->has_all_begins = schema->process_at && schema->has_uuid;
    for (const struct chunk *chunk = first; chunk; chunk = chunk->next)
        trace->has_all_begins &= !is_one_stream(chunk);
    trace->files = ctf->files.items;
    trace->file_count = ctf->files.count;
    trace->clocks = schema->clocks;
    trace->clock_count = schema->clock_count;
    trace->classes = ARENA_ARRAY(&ctf->arena, struct event_class *, count_event_classes(schema));
    if (!trace->path || !trace->title || !trace->classes)
        return false;
    for (size_t i = 0; i < schema->stream_class_count; i++)
        for (size_t j = 0; j < schema->stream_classes[i].event_class_count; j++)
            trace->classes[trace->class_count++] = &ctf->program.streams[i].events[j].class;
    return true;
}

/*
 * Where not one packet has the metadata's signature, that is not damage: the metadata was written
 * by hand, or for another run. Other readers do not check, so people have such traces. But
 * firmware's IDs change with each build, so its packets are never taken on those terms.
 */
static void try_signature_of_packets(struct ctf_trace *trace, unsigned threads,
                                     struct survey *survey)
{
    enum {
        HEADER_BYTES = 1024
    };
    if (firmware_is_source_of(&trace->schema->environment))
        return;
    const struct data_file *file = trace->files.items;
    uint8_t bytes[HEADER_BYTES + READ_SLACK_BYTES];
    size_t size = MIN(file->size_bytes, (uint64_t)HEADER_BYTES);
    struct data_handle handle = {0};
    struct slot *slots = ARENA_ARRAY(&trace->arena, struct slot, trace->program.packet_slot_count);
    bool has_bytes = slots && data_handle_read(&handle, file, 0, bytes, size, NULL);
    data_handle_close(&handle);
    const char *difference =
        has_bytes ? packet_adopt_signature(&trace->program, bytes, size, slots) : NULL;
    if (!difference)
        return;
    struct survey second = {0};
    survey_files(&second, &trace->program, trace->files.items, trace->files.count, threads);
    if (second.first_damage || second.failed) {
        survey_free(&second);
        return;
    }
    survey_free(survey);
    *survey = second;
    notices_warn(&survey->notices,
                 "%s: all packets differ from the metadata in %s; the events are wrong if it "
                 "describes another trace",
                 trace->trace.path, difference);
}

static void settle_clock(struct clock *clock, const struct chunk *first, struct notices *notices)
{
    struct clock_scale scale;
    clock_scale_init(&scale, clock);
    if (scale.lowest_ticks > scale.highest_ticks) {
        notices_warn(notices,
                     "%s: a clock's offset, %" PRId64 " s, does not fit 64 bits of nanoseconds; "
                     "its times count from 0 instead",
                     first->metadata_path, clock->offset_s);
        clock->offset_s = 0;
        clock->from_epoch = false;
    }
    clock->shift_ns = first->location->shift_ns;
}

/* Other readers show the fields of a seal, so they stay shown in a trace that those can read. */
static bool hide_used_seals(struct ctf_trace *trace, const segment_list *segments)
{
    for (size_t i = 0; i < segments->count; i++) {
        size_t class = (size_t)(segments->items[i].stream - trace->program.streams);
        if (segments->items[i].has_seal &&
            schema_hide_seal_fields(&trace->schema->stream_classes[class]) &&
            !program_refresh_context(&trace->program, class, &trace->arena))
            return false;
    }
    return true;
}

/* A collector that was restarted goes on with the same recording, and counts what fell between. */
static bool is_closed_somewhere(const struct ctf_trace *trace, const struct chunk *own)
{
    for (const struct chunk *chunk = own->first; chunk; chunk = chunk->next)
        if (chunk->manifest.state == MANIFEST_CLOSED && chunk->snapshot == own->snapshot)
            return trace->trace.has_checksums;
    return false;
}

static bool inspect_chunk(struct ctf_trace *trace, const struct chunk *chunk,
                          struct file_findings *findings, struct arena *scratch,
                          struct notices *notices)
{
    const char *directory = directory_of(chunk, scratch);
    const char *metadata_directory = path_parent(scratch, chunk->metadata_path);
    if (!directory || !metadata_directory)
        return false;
    struct inspection inspection = {
        .trace = &trace->trace,
        .program = &trace->program,
        .directory = directory,
        .only_name = is_one_stream(chunk) ? path_name(chunk->location->path) : NULL,
        .manifest = &chunk->manifest,
        .is_firmware = firmware_is_source_of(&trace->schema->environment),
        .is_described_here =
            !chunk->location->metadata_path || paths_are_same(directory, metadata_directory),
        .may_be_unfinished = is_closed_somewhere(trace, chunk) || chunk->shares_metadata ||
                             (trace->extents && trace->extents->may_grow),
        .needs_proof = trace->extents && trace->extents->needs_proof,
        .files = chunk->file_count ? &trace->files.items[chunk->first_file] : NULL,
        .findings = findings + chunk->first_file,
        .file_count = chunk->file_count};
    /* Metadata from elsewhere speaks of these files only if it lists one of them. */
    bool is_spoken_of = inspection.is_described_here;
    if (!completeness_inspect(&inspection, notices))
        return false;
    for (size_t i = 0; i < chunk->file_count; i++)
        is_spoken_of |= inspection.findings[i].listing != NULL;
    for (const struct missing_reason *reason = chunk->manifest.reasons;
         reason && is_spoken_of && !chunk->shares_metadata; reason = reason->next)
        notices_add_missing(notices, directory, reason->text);
    return true;
}

/* Returns the findings, of which only the listings outlast the segments' order. */
static struct file_findings *inspect_chunks(struct ctf_trace *trace, const struct chunk *first,
                                            const segment_list *segments, struct arena *scratch,
                                            struct notices *notices)
{
    struct file_findings *findings =
        completeness_gather(trace->files.items, trace->files.count, segments, scratch);
    for (const struct chunk *chunk = first; chunk && findings; chunk = chunk->next)
        if (!inspect_chunk(trace, chunk, findings, scratch, notices))
            return NULL;
    return findings;
}

static void mark_cut_streams(struct ctf_trace *trace, const struct file_findings *findings)
{
    for (size_t i = 0; i < trace->trace.stream_count; i++) {
        struct ctf_stream *stream = (struct ctf_stream *)trace->trace.streams[i];
        const struct data_file *last = stream->segments[stream->segment_count - 1].file;
        stream->stream.lacks_end = findings[last - trace->files.items].lacks_packets &&
                                   stream->stream.range.end_ns != SPUR_NO_TIME;
    }
}

static bool give_stand_ins(struct ctf_trace *trace, const struct file_findings *findings)
{
    for (size_t i = 0; i < trace->trace.stream_count; i++) {
        struct ctf_stream *stream = (struct ctf_stream *)trace->trace.streams[i];
        const struct manifest_file *listing =
            findings[stream->segments->file - trace->files.items].listing;
        if (!listing || !listing->stand_in_count)
            continue;
        struct manifest_file lasting = *listing;
        lasting.stand_ins = arena_copy(&trace->arena, listing->stand_ins,
                                       listing->stand_in_count * sizeof *listing->stand_ins);
        if (!lasting.stand_ins)
            return false;
        stream_take_stand_ins(stream, &lasting);
    }
    return true;
}

static bool accept_snapshots(struct ctf_trace *trace, const struct chunk *first)
{
    struct packet_signature *signature = &trace->program.signature;
    if (!first->last->snapshot)
        return true;
    signature->snapshot_uuids =
        arena_take(&trace->arena, (first->last->snapshot + (size_t)1) * CTF_UUID_BYTES);
    for (const struct chunk *chunk = first; chunk && signature->snapshot_uuids; chunk = chunk->next)
        if (chunk->snapshot == signature->snapshot_count)
            memcpy(signature->snapshot_uuids[signature->snapshot_count++], chunk->uuid,
                   CTF_UUID_BYTES);
    return signature->snapshot_uuids;
}

static bool number_snapshots(const struct ctf_trace *trace, const struct chunk *first,
                             segment_list *segments, struct arena *scratch)
{
    uint32_t *by_file = ARENA_ARRAY(scratch, uint32_t, trace->files.count);
    for (const struct chunk *chunk = first; chunk && by_file; chunk = chunk->next)
        for (size_t i = 0; i < chunk->file_count; i++)
            by_file[chunk->first_file + i] = chunk->snapshot;
    for (size_t i = 0; by_file && i < segments->count; i++)
        segments->items[i].snapshot = by_file[segments->items[i].file - trace->files.items];
    return by_file;
}

static bool find_streams(struct ctf_trace *trace, const struct chunk *first, unsigned threads,
                         struct arena *scratch, struct notices *notices)
{
    struct survey survey = {0};
    survey_files(&survey, &trace->program, trace->files.items, trace->files.count, threads);
    if (survey.segments.count == 0 && survey.first_damage && !ctf_is_older_dialect(trace->schema))
        try_signature_of_packets(trace, threads, &survey);
    for (size_t i = 0; i < survey.notices.list.count; i++) {
        notices_add(notices, &survey.notices.list.items[i]);
        /* Any other damage is left to the scanner of its stream. */
        trace->trace.lacks_stream |= notice_hides_events(&survey.notices.list.items[i]);
    }
    if (survey.first_damage)
        trace->trace.known_damage = arena_printf(&trace->arena, "%s", survey.first_damage);
    const struct file_findings *findings =
        inspect_chunks(trace, first, &survey.segments, scratch, notices);
    bool found =
        findings && !survey.failed && !survey.notices.failed &&
        !survey.first_damage == !trace->trace.known_damage &&
        hide_used_seals(trace, &survey.segments) &&
        packet_times_mend_segments(&survey.segments, &trace->program) &&
        number_snapshots(trace, first, &survey.segments, scratch) &&
        (!first->next || restarts_reconcile(&survey.segments, trace->trace.path, notices)) &&
        streams_assemble(&trace->trace, &trace->program, &survey.segments, &trace->arena) &&
        give_stand_ins(trace, findings) && trial_check_fit(&trace->trace, notices) &&
        trial_find_start(&trace->trace);
    if (found)
        mark_cut_streams(trace, findings);
    survey_free(&survey);
    return found;
}

static void close_trace(struct trace *trace)
{
    struct ctf_trace *ctf = (struct ctf_trace *)trace;
    VECTOR_FREE(&ctf->files);
    ctf_schema_free(ctf->schema);
    arena_free(&ctf->arena);
    free(ctf);
}

const struct ctf_schema *ctf_schema_of(const struct trace *trace)
{
    return trace->close == close_trace ? ((const struct ctf_trace *)trace)->schema : NULL;
}

/* For a trace whose schema is still its chunk's. Accepts NULL. */
static void close_borrowing(struct trace *trace)
{
    if (!trace)
        return;
    ((struct ctf_trace *)trace)->schema = NULL;
    close_trace(trace);
}

/* It only borrows the schema. NULL without memory. */
static struct trace *open_trace(struct chunk *first, const struct seal_key *key, unsigned threads,
                                struct arena *scratch, struct notices *notices)
{
    struct ctf_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return NULL;
    trace->trace.close = close_trace;
    trace->extents = first->location->extents;
    trace->schema = first->schema;
    for (size_t i = 0; i < trace->schema->clock_count; i++)
        settle_clock(trace->schema->clocks[i], first, notices);
    bool opened = true;
    int64_t shift_ns = (int64_t)((uint64_t)first->location->shift_ns + (uint64_t)first->moved_ns);
    size_t first_notice = notices->list.count;
    for (struct chunk *chunk = first; chunk && opened; chunk = chunk->next) {
        chunk->first_file = trace->files.count;
        opened = add_chunk_files(trace, chunk, scratch, notices) &&
                 (chunk->shares_metadata ||
                  thread_notes_add(&trace->trace, &chunk->manifest, shift_ns, &trace->arena));
        chunk->file_count = trace->files.count - chunk->first_file;
    }
    if (trace->schema->dialect == CTF_DIALECT_1_6)
        schema_set_native_order(trace->schema,
                                files_are_big_endian(trace->files.items, trace->files.count));
    opened = opened &&
             program_compile(trace->schema, &trace->trace, &trace->arena, &trace->program) &&
             describe_trace(trace, first) && accept_snapshots(trace, first);
    trace->program.fixes_clocks = first->location->fixes_clocks;
    trace->program.only_seeks = first->location->only_seeks && !first->location->fixes_clocks;
    trace->program.keeps_damaged = first->location->keeps_damaged;
    if (key) {
        trace->key = *key;
        trace->program.key = &trace->key;
    }
    opened = opened && find_streams(trace, first, threads, scratch, notices);
    for (size_t i = first_notice; opened && i < notices->list.count; i++)
        notices->list.items[i].trace = &trace->trace;
    if (!opened)
        close_borrowing(&trace->trace);
    return opened ? &trace->trace : NULL;
}

static bool open_alone(struct chunk *chunk, const struct seal_key *key, unsigned threads,
                       struct arena *scratch)
{
    struct notices unheeded = {0};
    if (!chunk->alone)
        chunk->alone = open_trace(chunk, key, threads, scratch, &unheeded);
    notices_free(&unheeded);
    return chunk->alone;
}

/* Joins a trace to an earlier one that is a snapshot of the same recording. False without memory.
 */
static bool join_snapshot(struct chunk *chunks, struct chunk *chunk, const struct seal_key *key,
                          unsigned threads, struct arena *scratch)
{
    bool failed = false;
    for (struct chunk *first = chunks; first < chunk && !failed; first++) {
        if (!may_join(first, chunk) || !snapshots_may_be_related(first->schema, chunk->schema))
            continue;
        if (!open_alone(first, key, threads, scratch) || !open_alone(chunk, key, threads, scratch))
            return false;
        if (!snapshots_share_buffer(first->alone, chunk->alone, &failed))
            continue;
        /* One of the two schemas goes. */
        struct chunk *lesser =
            count_classes(chunk->schema) > count_classes(first->schema) ? first : chunk;
        close_borrowing(lesser->alone);
        first->alone = lesser == first ? chunk->alone : first->alone;
        chunk->alone = NULL;
        const struct chunk *latest = first->last;
        join(first, chunk);
        for (struct chunk *each = latest->next; each; each = each->next)
            each->snapshot = latest->snapshot + 1;
        break;
    }
    return !failed;
}

static bool reconcile_offsets(struct chunk *chunks, size_t count, struct arena *scratch,
                              struct notices *notices)
{
    struct offset_claim *claims = ARENA_ARRAY(scratch, struct offset_claim, count);
    for (size_t i = 0; claims && i < count; i++)
        claims[i] = (struct offset_claim){chunks[i].schema, chunks[i].metadata_path,
                                          chunks[i].location->shift_ns, 0};
    if (!claims || !offsets_reconcile(claims, count, notices))
        return false;
    for (size_t i = 0; i < count; i++)
        chunks[i].moved_ns = claims[i].moved_ns;
    return true;
}

/* NULL if there is none. Without it, the packets that are not encrypted can still be read. */
static const struct seal_key *load_key(const char *path, struct seal_key *key,
                                       struct notices *notices)
{
    struct spur_error error;
    if (!path || seal_load_key(path, key, &error))
        return path ? key : NULL;
    notices_add_error(notices, &error);
    return NULL;
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    struct arena scratch = {0};
    struct seal_key key_bytes;
    const struct seal_key *key = load_key(count ? locations->key_path : NULL, &key_bytes, notices);
    struct chunk *chunks = ARENA_ARRAY(&scratch, struct chunk, count);
    bool opened = chunks != NULL;
    for (size_t i = 0; opened && i < count; i++) {
        chunks[i].location = &locations[i];
        chunks[i].metadata_path = find_metadata(&locations[i], &scratch);
        opened = chunks[i].metadata_path != NULL;
    }
    for (size_t i = 0; opened && i < count; i++)
        if (!is_named_twice(chunks, count, &chunks[i], &scratch))
            load_chunk(chunks, &chunks[i], &scratch, notices);
    /* A trace that is followed has only its latest packets open. */
    for (size_t i = 0; opened && i < count; i++)
        if (chunks[i].first == &chunks[i] && !locations[i].extents)
            opened = join_snapshot(chunks, &chunks[i], key, threads, &scratch);
    opened = opened && reconcile_offsets(chunks, count, &scratch, notices);
    for (size_t i = 0; chunks && i < count; i++) {
        close_borrowing(chunks[i].alone);
        if (opened && chunks[i].first == &chunks[i]) {
            struct trace *trace = open_trace(&chunks[i], key, threads, &scratch, notices);
            if ((opened = trace && VECTOR_PUSH(traces, trace)))
                continue;
            close_borrowing(trace);
        }
        ctf_schema_free(chunks[i].schema);
    }
    arena_free(&scratch);
    return opened;
}

const struct source_format ctf_source = {false, claims, open_traces, describe, false};
