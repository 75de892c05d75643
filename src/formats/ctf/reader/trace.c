#include "formats/ctf/reader/trace.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/directory.h"
#include "base/same_path.h"
#include "formats/ctf/ctf.h"
#include "formats/ctf/metadata/amend.h"
#include "formats/ctf/metadata/firmware.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/reader/completeness.h"
#include "formats/ctf/reader/native_order.h"
#include "formats/ctf/reader/packet_times.h"
#include "formats/ctf/reader/restarts.h"
#include "formats/ctf/reader/stream.h"
#include "formats/ctf/reader/survey.h"
#include "formats/ctf/reader/thread_notes.h"
#include "formats/ctf/reader/trial.h"
#include "model/unstamped.h"

struct ctf_trace {
    struct trace trace;
    struct arena arena;
    struct ctf_schema *schema;
    struct program program;
    struct seal_key key;
    const struct extents *extents; /* or NULL; only while opening */
    VECTOR(struct data_file) files;
};

bool chunk_is_one_stream(const struct chunk *chunk)
{
    return !chunk->location->is_directory &&
           strcmp(chunk->location->path, chunk->metadata_path) != 0;
}

const char *chunk_directory(const struct chunk *chunk, struct arena *arena)
{
    const struct location *location = chunk->location;
    return location->is_directory ? location->path : path_parent(arena, location->path);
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

static bool add_chunk_files(struct ctf_trace *trace, const struct chunk *chunk,
                            struct arena *scratch, struct notices *notices)
{
    struct stat metadata = {0};
    stat(chunk->metadata_path, &metadata);
    if (chunk_is_one_stream(chunk))
        return add_file(trace, chunk->location->path, &metadata, notices);
    const char *path = chunk_directory(chunk, scratch);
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
        trace->has_all_begins &= !chunk_is_one_stream(chunk);
    trace->files = ctf->files.items;
    trace->file_count = ctf->files.count;
    trace->clocks = schema->clocks;
    trace->clock_count = schema->clock_count;
    trace->classes =
        ARENA_ARRAY(&ctf->arena, struct event_class *, schema_count_event_classes(schema));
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
    const char *directory = chunk_directory(chunk, scratch);
    const char *metadata_directory = path_parent(scratch, chunk->metadata_path);
    if (!directory || !metadata_directory)
        return false;
    struct inspection inspection = {
        .trace = &trace->trace,
        .program = &trace->program,
        .directory = directory,
        .only_name = chunk_is_one_stream(chunk) ? path_name(chunk->location->path) : NULL,
        .manifest = &chunk->manifest,
        .is_firmware = firmware_is_source_of(&trace->schema->environment),
        .is_described_here =
            !chunk->location->metadata_path || paths_are_same(directory, metadata_directory),
        .may_be_unfinished = is_closed_somewhere(trace, chunk) || chunk->shares_metadata ||
                             (trace->extents && trace->extents->may_grow),
        .is_followed = trace->extents != NULL,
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

static bool begins_at_zero(const struct stream *stream)
{
    const struct ctf_stream *ctf = (const struct ctf_stream *)stream;
    return stream->clock && !ctf->segments->first.begin_ticks &&
           (ctf->segments->first.has_begin || ctf->class->stamp_mask == UINT64_MAX ||
            ctf->class->stamp_mask / stream->clock->frequency_hz >= SHORTEST_LEAD_S);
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
        unstamped_find(&trace->trace, begins_at_zero);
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

void ctf_trace_close_borrowing(struct trace *trace)
{
    if (!trace)
        return;
    ((struct ctf_trace *)trace)->schema = NULL;
    close_trace(trace);
}

struct trace *ctf_trace_open(struct chunk *first, const struct seal_key *key, unsigned threads,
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
        ctf_trace_close_borrowing(&trace->trace);
    return opened ? &trace->trace : NULL;
}
