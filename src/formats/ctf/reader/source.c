/* From locations to traces: loading their metadata, and joining the chunks of each trace. */
#include <sys/stat.h>

#include "base/directory.h"
#include "base/file.h"
#include "base/same_path.h"
#include "formats/ctf/ctf.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/metadata/salvage.h"
#include "formats/ctf/reader/offsets.h"
#include "formats/ctf/reader/snapshots.h"
#include "formats/ctf/reader/trace.h"
#include "model/limits.h"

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

static size_t count_classes(const struct ctf_schema *schema)
{
    return schema->stream_class_count + schema_count_event_classes(schema);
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

/* Whether the user named a file, and also the whole trace around it. */
static bool is_named_twice(const struct chunk *chunks, size_t count, const struct chunk *chunk,
                           struct arena *scratch)
{
    for (size_t i = 0; i < count && !chunk->location->is_directory; i++) {
        const struct chunk *other = &chunks[i];
        bool is_wider = other->location->is_directory ||
                        (chunk_is_one_stream(chunk) && !chunk_is_one_stream(other));
        if (is_wider &&
            paths_are_same(chunk_directory(chunk, scratch), chunk_directory(other, scratch)))
            return true;
    }
    return false;
}

static bool open_alone(struct chunk *chunk, const struct seal_key *key, unsigned threads,
                       struct arena *scratch)
{
    struct notices unheeded = {0};
    if (!chunk->alone)
        chunk->alone = ctf_trace_open(chunk, key, threads, scratch, &unheeded);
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
        ctf_trace_close_borrowing(lesser->alone);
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
        ctf_trace_close_borrowing(chunks[i].alone);
        if (opened && chunks[i].first == &chunks[i]) {
            struct trace *trace = ctf_trace_open(&chunks[i], key, threads, &scratch, notices);
            if ((opened = trace && VECTOR_PUSH(traces, trace)))
                continue;
            ctf_trace_close_borrowing(trace);
        }
        ctf_schema_free(chunks[i].schema);
    }
    arena_free(&scratch);
    return opened;
}

const struct source_format ctf_source = {false, claims, open_traces, describe, false};
