#include "model/timeline/rows.h"

#include <inttypes.h>

#include "model/place.h"

enum {
    FIRST_MADE_UP_ID = 1 << 30,
    OVERLAPS_TRIED = 32,
    /* Begins whose ends were lost would otherwise pile up deeper than viewers go. */
    DEEPEST_UNENDED = 64,
};

enum key_kind {
    KEY_TAKEN_PID,
    KEY_TAKEN_TID,
    KEY_PROCESS,
    KEY_TRACE,
    KEY_THREAD,
    KEY_STREAM,
    KEY_SUBSTREAM,
    KEY_COUNTER,
    KEY_LOSSES,
};

static void make_key(struct rows *tracks, enum key_kind kind, const void *within, int64_t number,
                     const char *text)
{
    const int64_t key[] = {kind, (int64_t)(uintptr_t)within, number};
    tracks->key.size = 0;
    buffer_append(&tracks->key, key, sizeof key);
    buffer_append(&tracks->key, text, strlen(text) + 1);
}

static struct row *find_keyed(const struct rows *tracks)
{
    return tracks->key.failed ? NULL
                              : table_get(&tracks->by_key, tracks->key.data, tracks->key.size);
}

static bool file_under_key(struct rows *tracks, struct row *track)
{
    return !tracks->key.failed &&
           table_put(&tracks->by_key, tracks->key.data, tracks->key.size, track);
}

/* Viewers merge processes, and threads, that share a number. Returns 0 without memory. */
static int32_t choose_id(struct rows *tracks, struct row *track, int64_t wish)
{
    make_key(tracks, track->kind == ROW_PROCESS ? KEY_TAKEN_PID : KEY_TAKEN_TID, NULL, wish, "");
    if (wish <= 0 || wish >= FIRST_MADE_UP_ID || find_keyed(tracks))
        return FIRST_MADE_UP_ID + tracks->made_up_count++;
    return file_under_key(tracks, track) ? (int32_t)wish : 0;
}

/* It is filed under the latest key. */
static struct row *add(struct rows *tracks, enum row_kind kind, struct row *parent, int64_t number,
                       const char *name)
{
    struct row *track = ARENA_NEW(&tracks->arena, struct row);
    if (!track || !name || tracks->all.count == MOST_TRACKS || !VECTOR_PUSH(&tracks->all, track) ||
        !file_under_key(tracks, track))
        return NULL;
    track->kind = kind;
    int32_t id = choose_id(tracks, track, number);
    *track = (struct row){kind, (uint32_t)tracks->all.count, parent, parent ? parent->pid : id, id,
                          name, .latest_begin_ns = INT64_MIN};
    tracks->describe(tracks, track);
    return id ? track : NULL;
}

/* The traces of one host share their processes. */
static struct row *find_process(struct rows *tracks, const struct row_owner *owner,
                                const char *thread_name, size_t size)
{
    const struct trace *trace = owner->stream->trace;
    int64_t pid = owner->process;
    if (pid == NO_ROW_OWNER && trace_process(trace) >= 0)
        pid = trace_process(trace);
    const char *host = environment_text(&trace->environment, "hostname", false);
    const char *name = environment_text(&trace->environment, "procname", false);
    if (pid == NO_ROW_OWNER)
        make_key(tracks, KEY_TRACE, trace, 0, "");
    else
        make_key(tracks, KEY_PROCESS, host ? NULL : trace, pid, host ? host : "");
    struct row *process = find_keyed(tracks);
    if (process)
        return process;
    if (pid == NO_ROW_OWNER)
        name = trace->name;
    else if (!name)
        name = size ? arena_string(&tracks->arena, thread_name, size)
                    : arena_printf(&tracks->arena, "process %" PRId64, pid);
    return add(tracks, ROW_PROCESS, NULL, pid, name);
}

static struct row *find_thread(struct rows *tracks, struct row *process,
                               const struct row_owner *owner, const char *name, size_t size)
{
    bool is_stream = owner->thread == NO_ROW_OWNER;
    make_key(tracks, is_stream ? KEY_STREAM : KEY_THREAD, process, owner->thread, "");
    /* In a kernel's trace, every CPU's idle thread has the number 0. */
    if (is_stream || owner->thread == 0)
        buffer_append(&tracks->key, &owner->stream->index, sizeof owner->stream->index);
    struct row *thread = find_keyed(tracks);
    bool is_new = !thread;
    if (is_new)
        thread = add(tracks, ROW_THREAD, process, owner->thread,
                     is_stream ? owner->stream->name
                     : size    ? arena_string(&tracks->arena, name, size)
                               : arena_printf(&tracks->arena, "thread %" PRId64, owner->thread));
    if (!thread || !size ||
        (size == thread->thread_name_size && memcmp(thread->thread_name, name, size) == 0))
        return thread;
    *(char *)mempcpy(thread->thread_name, name, size) = '\0';
    thread->thread_name_size = (uint8_t)size;
    if (is_new || is_stream)
        return thread;
    thread->name = thread->thread_name;
    tracks->describe(tracks, thread);
    /* A process goes by the name of its first thread, which exec changes. */
    if (owner->thread == owner->process) {
        process->name = thread->name;
        tracks->describe(tracks, process);
    }
    return thread;
}

struct row *rows_find_slowly(struct rows *tracks, const struct row_owner *owner,
                             const char *thread_name, size_t size)
{
    struct row *process = find_process(tracks, owner, thread_name, size);
    struct row *track = process ? find_thread(tracks, process, owner, thread_name, size) : NULL;
    if (track && owner->substream != NO_ROW_OWNER && owner->substream != 0) {
        struct row *thread = track;
        make_key(tracks, KEY_SUBSTREAM, thread, owner->substream, "");
        if (!(track = find_keyed(tracks)))
            track = add(tracks, ROW_BRANCH, thread, 0,
                        arena_printf(&tracks->arena, "%s, substream %" PRIu64, thread->name,
                                     (uint64_t)owner->substream));
    }
    if (track)
        *rows_recent(tracks, owner) = (struct recent_track){*owner, track};
    return track;
}

struct row *rows_find_losses(struct rows *tracks, const struct stream *stream)
{
    make_key(tracks, KEY_LOSSES, NULL, 0, "");
    struct row *process = find_keyed(tracks);
    if (!process && !(process = add(tracks, ROW_PROCESS, NULL, 0, "losses")))
        return NULL;
    make_key(tracks, KEY_LOSSES, stream, 1, "");
    struct row *track = find_keyed(tracks);
    return track ? track : add(tracks, ROW_THREAD, process, 0, stream ? stream->name : "input");
}

bool rows_find_counter(struct rows *tracks, struct row *process, const char *event,
                       const char *field, bool may_add, struct row **counter)
{
    make_key(tracks, KEY_COUNTER, process, 0, event);
    buffer_puts(&tracks->key, field);
    if ((*counter = find_keyed(tracks)) || !may_add)
        return true;
    tracks->counter_count++;
    *counter =
        add(tracks, ROW_COUNTER, process, 0, arena_printf(&tracks->arena, "%s.%s", event, field));
    return *counter != NULL;
}

static bool has_room(struct row *track, int64_t begin_ns, int64_t end_ns)
{
    const int64_t *ends_ns = track->open_ends_ns.items;
    size_t depth = track->open_ends_ns.count;
    while (depth && ends_ns[depth - 1] <= begin_ns)
        depth--;
    if (begin_ns < track->latest_begin_ns || (depth && ends_ns[depth - 1] < end_ns) ||
        (end_ns == INT64_MAX && depth >= DEEPEST_UNENDED))
        return false;
    track->open_ends_ns.count = depth;
    return true;
}

/* It tries the first few, which keeps the view compact, and then a few more in turn. */
static struct row *find_overlap(struct rows *tracks, struct row *track, int64_t begin_ns,
                                int64_t end_ns)
{
    size_t count = track->overlaps.count;
    for (size_t i = 0; i < MIN(count, 2 * (size_t)OVERLAPS_TRIED); i++) {
        size_t at = i < OVERLAPS_TRIED
                        ? i
                        : OVERLAPS_TRIED + track->next_overlap++ % (count - OVERLAPS_TRIED);
        if (has_room(track->overlaps.items[at], begin_ns, end_ns))
            return track->overlaps.items[at];
    }
    make_key(tracks, KEY_SUBSTREAM, track, (int64_t)count, "overlap");
    struct row *overlap =
        add(tracks, ROW_BRANCH, track->kind == ROW_BRANCH ? track->parent : track, 0,
            arena_printf(&tracks->arena, "%s, overlap %zu", track->name, count + 1));
    return overlap && VECTOR_PUSH(&track->overlaps, overlap) ? overlap : NULL;
}

struct row *rows_place_slice(struct rows *tracks, struct row *track, int64_t begin_ns,
                             int64_t end_ns)
{
    if (!has_room(track, begin_ns, end_ns) &&
        !(track = find_overlap(tracks, track, begin_ns, end_ns)))
        return NULL;
    track->latest_begin_ns = begin_ns;
    return VECTOR_PUSH(&track->open_ends_ns, end_ns) ? track : NULL;
}

void rows_free(struct rows *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++) {
        VECTOR_FREE(&tracks->all.items[i]->open_ends_ns);
        VECTOR_FREE(&tracks->all.items[i]->overlaps);
    }
    VECTOR_FREE(&tracks->all);
    table_free(&tracks->by_key);
    arena_free(&tracks->arena);
    buffer_free(&tracks->key);
}
