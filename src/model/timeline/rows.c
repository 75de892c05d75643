#include "model/timeline/rows.h"

#include <inttypes.h>

enum {
    OVERLAPS_TRIED = 32,
    /* Perfetto drops a begin or an instant at a depth of 255, and then mistakes the ends. */
    DEEPEST_SLICE = 250,
    /* Begins whose ends were lost would otherwise leave no room for others. */
    DEEPEST_UNENDED = 64,
};

enum key_kind {
    KEY_PID,
    KEY_TID,
    KEY_SCHEDULED,
    KEY_TASKS,
    KEY_COUNTER,
    KEY_EXTRA_PROCESS,
    KEY_EXTRA,
};

/* It lasts until the next call. NULL without memory. */
static void **find_place(struct rows *rows, enum key_kind kind, const void *within, int64_t number)
{
    return table_slot_pair(&rows->by_key, (uint64_t)(uintptr_t)within << 3 | kind,
                           (uint64_t)number);
}

static bool is_usable_id(int64_t number)
{
    return number > 0 && number < FIRST_MADE_UP_ID;
}

static struct row *add(struct rows *rows, enum row_kind kind, struct row *parent, int32_t id,
                       const char *name, const char *description)
{
    struct row *row = ARENA_NEW(&rows->arena, struct row);
    if (!row || !name || rows->all.count == MOST_TIMELINE_ROWS || !VECTOR_PUSH(&rows->all, row))
        return NULL;
    id = id ? id : FIRST_MADE_UP_ID + rows->made_up_count++;
    *row = (struct row){
        kind,        (uint32_t)rows->all.count,   parent, parent ? parent->pid : id, id, name,
        description, .latest_begin_ns = INT64_MIN};
    rows->describe(rows, row);
    return row;
}

static const char *name_track(struct rows *rows, const struct track *track, const char *thread_name)
{
    if (track->kind == TRACK_STREAM)
        return track->stream_name;
    if (track->kind == TRACK_CPU)
        return arena_printf(&rows->arena, "CPU %" PRId64, track->number);
    if (track->number == NO_NUMBER_TOLD)
        return track->trace_name;
    if (track->program || thread_name)
        return track->program ? track->program : thread_name;
    return arena_printf(&rows->arena, "%s %" PRId64,
                        track->kind == TRACK_PROCESS ? "process" : "thread", track->number);
}

/* Where made-up numbers would pass for the scheduler's. False without memory. */
static bool describe_thread(struct rows *rows, const struct track *track, bool has_own_number,
                            const char **text)
{
    bool is_cpu = track->kind == TRACK_CPU, has_process = track->process->number != NO_NUMBER_TOLD;
    if (!rows->has_one_scheduler || !(is_cpu || track->is_scheduled) ||
        (has_own_number && has_process))
        return true;
    const char *rest = has_process ? "" : OF_NO_PROCESS;
    return (*text = is_cpu ? arena_printf(&rows->arena, SCHEDULED_AS "unknown%s", rest)
                           : arena_printf(&rows->arena, SCHEDULED_AS "%" PRId64 "%s", track->number,
                                          rest));
}

bool rows_reserve_numbers(struct rows *rows, const struct track_table *tracks)
{
    for (uint32_t index = 1; index <= tracks->count; index++) {
        const struct track *track = tracks_get(tracks, index);
        if (track->is_scheduled && !find_place(rows, KEY_SCHEDULED, NULL, track->number))
            return false;
    }
    return true;
}

static bool may_keep_number(const struct rows *rows, const struct track *track)
{
    return is_usable_id(track->number) &&
           (track->kind == TRACK_PROCESS || track->is_scheduled ||
            (track->kind == TRACK_THREAD &&
             !table_find_pair(&rows->by_key, KEY_SCHEDULED, (uint64_t)track->number)));
}

/* Viewers merge processes, and threads, that share a number, so only the first gets its own. */
static struct row *show_track(struct rows *rows, const struct track *track, const char *thread_name)
{
    while (rows->by_track.count <= track->index)
        if (!VECTOR_PUSH(&rows->by_track, NULL))
            return NULL;
    if (rows->by_track.items[track->index])
        return rows->by_track.items[track->index];
    bool is_process = track->kind == TRACK_PROCESS;
    struct row *parent = is_process ? NULL : show_track(rows, track->process, thread_name);
    bool is_numbered = may_keep_number(rows, track);
    void **place =
        is_numbered ? find_place(rows, is_process ? KEY_PID : KEY_TID, NULL, track->number) : NULL;
    if ((!is_process && !parent) || (is_numbered && !place))
        return NULL;
    bool is_first = place && !*place;
    const char *description = NULL;
    if (!is_process && !describe_thread(rows, track, is_first, &description))
        return NULL;
    struct row *row = add(rows, is_process ? ROW_PROCESS : ROW_THREAD, parent,
                          is_first ? (int32_t)track->number : 0,
                          name_track(rows, track, thread_name), description);
    if (row)
        row->track = track;
    if (is_first)
        *place = row;
    return rows->by_track.items[track->index] = row;
}

static void rename_row(struct rows *rows, struct row *row, const char *name)
{
    bool is_new = row->name == name || strcmp(row->name, name) != 0;
    row->name = name;
    if (is_new)
        rows->describe(rows, row);
}

struct row *rows_find_slowly(struct rows *rows, const struct track *track, const char *told_name,
                             size_t size)
{
    bool is_new = track->index >= rows->by_track.count || !rows->by_track.items[track->index];
    const char *name = size && is_new ? arena_string(&rows->arena, told_name, size)
                                      : track_name_at(track, INT64_MAX);
    struct row *row = show_track(rows, track, name);
    if (!row)
        return NULL;
    if (size) {
        *(char *)mempcpy(row->told_name, told_name, size) = '\0';
        row->told_name_size = (uint8_t)size;
        name = row->told_name;
    }
    if (!name || track->kind != TRACK_THREAD)
        return row;
    rename_row(rows, row, name);
    /* A process goes by the name of its first thread, which exec changes. */
    if (track->number == track->process->number && (!is_new || !track->process->program))
        rename_row(rows, row->parent, name);
    return row;
}

struct row *rows_find_tasks(struct rows *rows, struct row *home, uint32_t slot)
{
    void **place = find_place(rows, KEY_TASKS, home, slot);
    if (place && !*place)
        *place =
            add(rows, ROW_BRANCH, home, 0,
                arena_printf(&rows->arena, "%s%stasks %" PRIu32, home->parent ? home->name : "",
                             home->parent ? ", " : "", slot + 1),
                NULL);
    return place ? *place : NULL;
}

static struct row *find_named(struct rows *rows, enum key_kind kind, const struct row *within,
                              const char *first, const char *second)
{
    const uint64_t head[] = {kind, within ? within->id : 0};
    rows->key.size = 0;
    buffer_append(&rows->key, head, sizeof head);
    buffer_append(&rows->key, first, strlen(first) + 1);
    buffer_puts(&rows->key, second);
    return rows->key.failed ? NULL : table_get(&rows->by_key, rows->key.data, rows->key.size);
}

/* Under the key that find_named() has missed. */
static struct row *file_named(struct rows *rows, struct row *row)
{
    return row && !rows->key.failed && table_put(&rows->by_key, rows->key.data, rows->key.size, row)
               ? row
               : NULL;
}

struct row *rows_find_extra(struct rows *rows, const char *process_name, enum row_kind kind,
                            const void *key, const char *name)
{
    struct row *process = find_named(rows, KEY_EXTRA_PROCESS, NULL, process_name, "");
    if (!process &&
        !(process = file_named(rows, add(rows, ROW_PROCESS, NULL, 0, process_name, NULL))))
        return NULL;
    void **place = find_place(rows, KEY_EXTRA, key, (int64_t)process->id << 8 | kind);
    if (place && !*place)
        *place = add(rows, kind, process, 0, name, NULL);
    return place ? *place : NULL;
}

bool rows_find_counter(struct rows *rows, struct row *process, const char *event, const char *field,
                       bool may_add, struct row **counter)
{
    if ((*counter = find_named(rows, KEY_COUNTER, process, event, field)) || !may_add)
        return true;
    rows->counter_count++;
    *counter = file_named(rows, add(rows, ROW_COUNTER, process, 0,
                                    arena_printf(&rows->arena, "%s.%s", event, field), NULL));
    return *counter != NULL;
}

static bool has_room(struct row *row, struct time_range slice, size_t most_depth)
{
    const int64_t *ends_ns = row->open_ends_ns.items;
    size_t depth = row->open_ends_ns.count;
    while (depth && ends_ns[depth - 1] <= slice.begin_ns)
        depth--;
    if (slice.begin_ns < row->latest_begin_ns || (depth && ends_ns[depth - 1] < slice.end_ns) ||
        depth >= most_depth)
        return false;
    row->open_ends_ns.count = depth;
    return true;
}

/* It tries the first few, which keeps the view compact, then the latest, and a few more in turn. */
static struct row *find_overlap(struct rows *rows, struct row *row, struct time_range slice,
                                size_t most_depth)
{
    size_t count = row->overlaps.count;
    for (size_t i = 0; i < (count > OVERLAPS_TRIED ? 2 * OVERLAPS_TRIED : count); i++) {
        size_t at = i < OVERLAPS_TRIED ? i
                    : i == OVERLAPS_TRIED
                        ? row->latest_overlap
                        : OVERLAPS_TRIED + row->next_overlap++ % (count - OVERLAPS_TRIED);
        if (has_room(row->overlaps.items[at], slice, most_depth))
            return row->overlaps.items[row->latest_overlap = at];
    }
    struct row *overlap =
        add(rows, ROW_BRANCH, row->kind == ROW_BRANCH ? row->parent : row, 0,
            arena_printf(&rows->arena, "%s, overlap %zu", row->name, count + 1), NULL);
    row->latest_overlap = count;
    return overlap && VECTOR_PUSH(&row->overlaps, overlap) ? overlap : NULL;
}

struct row *rows_place_slice(struct rows *rows, struct row *row, int64_t begin_ns, int64_t end_ns,
                             bool nests)
{
    struct time_range slice = {begin_ns, end_ns};
    size_t most_depth = end_ns == INT64_MAX ? DEEPEST_UNENDED : nests ? DEEPEST_SLICE : 1;
    if (!(nests && has_room(row, slice, most_depth)) &&
        !(row = find_overlap(rows, row, slice, most_depth)))
        return NULL;
    row->latest_begin_ns = begin_ns;
    return VECTOR_PUSH(&row->open_ends_ns, end_ns) ? row : NULL;
}

void rows_free(struct rows *rows)
{
    for (size_t i = 0; i < rows->all.count; i++) {
        VECTOR_FREE(&rows->all.items[i]->open_ends_ns);
        VECTOR_FREE(&rows->all.items[i]->overlaps);
    }
    VECTOR_FREE(&rows->all);
    VECTOR_FREE(&rows->by_track);
    table_free(&rows->by_key);
    arena_free(&rows->arena);
    buffer_free(&rows->key);
}
