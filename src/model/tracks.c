#include "model/tracks.h"

struct track_key {
    int64_t kind;
    const char *trace_name;
    const char *stream_name;
    int64_t instance;
    int64_t process;
    int64_t number;
};

struct owner_places owner_places_of(const struct event_class *class)
{
    struct owner_places places;
    for (enum owner_part part = 0; part < OWNER_PARTS; part++)
        places.parts[part] = place_of_owner(class, part);
    return places;
}

/* Under the mutex */

static const char *keep_text(struct track_table *table, const char *text, size_t size)
{
    void **slot = table_slot(&table->texts, text, size);
    if (slot && !*slot)
        *slot = arena_string(&table->arena, text, size);
    return slot ? *slot : NULL;
}

static struct track *add_track(struct track_table *table, const struct track *like)
{
    uint32_t index = table->count + 1;
    if (index / TRACK_CHUNK == MOST_TRACK_CHUNKS)
        return NULL;
    struct track **chunk = &table->chunks[index / TRACK_CHUNK];
    if (!*chunk && !(*chunk = calloc(TRACK_CHUNK, sizeof **chunk)))
        return NULL;
    struct track *track = tracks_get(table, table->count = index);
    *track = (struct track){.kind = like->kind,
                            .index = index,
                            .fingerprint = hash_word(like->fingerprint ^ (uint64_t)like->since_ns),
                            .number = like->number,
                            .trace_name = like->trace_name,
                            .stream_name = like->stream_name,
                            .process = like->process,
                            .since_ns = like->since_ns};
    return track;
}

static uint64_t fingerprint_of(const struct track_key *key)
{
    const int64_t words[] = {key->kind, key->instance, key->process, key->number};
    uint64_t fingerprint = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        fingerprint = hash_word(fingerprint + (uint64_t)words[i] + 1);
    for (const char *at = key->stream_name; at && *at; at++)
        fingerprint = hash_word(fingerprint + (uint8_t)*at);
    return fingerprint;
}

static struct track *find_keyed(struct track_table *table, const struct track_key *key,
                                struct track *process)
{
    void **slot = key->trace_name ? table_slot(&table->by_key, key, sizeof *key) : NULL;
    if (slot && !*slot)
        *slot = add_track(table, &(struct track){(enum track_kind)key->kind, 0, fingerprint_of(key),
                                                 key->number, key->trace_name, key->stream_name,
                                                 process, .since_ns = INT64_MIN});
    return slot ? *slot : NULL;
}

static struct track *find_process(struct track_table *table, const struct owner *owner)
{
    const struct trace *trace = owner->stream->trace;
    int64_t number = owner->process;
    if (number == NO_NUMBER_TOLD && trace_process(trace) >= 0)
        number = trace_process(trace);
    if (number == PROCESS_NOT_TOLD && trace->has_kernel_events)
        number = NO_NUMBER_TOLD;
    struct track_key key = {TRACK_PROCESS, keep_text(table, trace->name, strlen(trace->name)),
                            .instance = number == NO_NUMBER_TOLD ? 0 : owner->instance,
                            .number = number};
    uint32_t old_count = table->count;
    struct track *process = find_keyed(table, &key, NULL);
    if (table->count == old_count || number == NO_NUMBER_TOLD)
        return process;
    const char *host = environment_text(&trace->environment, "hostname", false);
    const char *program = environment_text(&trace->environment, "procname", false);
    process->instance = key.instance;
    return (!host || (process->host = keep_text(table, host, strlen(host)))) &&
                   (!program || (process->program = keep_text(table, program, strlen(program))))
               ? process
               : NULL;
}

static bool add_name(struct track *track, int64_t time_ns, const char *kept)
{
    size_t at = track->names.count;
    while (at && track->names.items[at - 1].since_ns > time_ns)
        at--;
    if (at && track->names.items[at - 1].text == kept)
        return true;
    if (!VECTOR_PUSH(&track->names, (struct track_name){0}))
        return false;
    struct track_name *place = &track->names.items[at];
    memmove(place + 1, place, (track->names.count - 1 - at) * sizeof *place);
    *place = (struct track_name){time_ns, kept};
    return true;
}

static struct track *renew(struct track_table *table, struct track *track, int64_t time_ns)
{
    track = track_at(track, time_ns);
    if (track->since_ns == time_ns)
        return track;
    struct track *next = add_track(
        table, &(struct track){track->kind, 0, track->fingerprint, track->number, track->trace_name,
                               track->stream_name, track->process, .since_ns = time_ns});
    if (next) {
        next->successor = track->successor;
        track->successor = next;
    }
    return next;
}

static int compare_note(const struct thread_note *note, const struct owner *owner)
{
    int order = COMPARE((int64_t)note->process_instance, owner->instance);
    return order ? order : COMPARE(note->thread, owner->thread);
}

/* Takes what the tracer has noted of the threads that had this number. */
static bool take_notes(struct track_table *table, struct track *first, const struct owner *owner)
{
    const struct trace *trace = owner->stream->trace;
    if (!trace->thread_note_count)
        return true;
    const struct thread_note *note = trace->thread_notes, *end = note + trace->thread_note_count;
    for (size_t left = trace->thread_note_count; left;) {
        size_t half = left / 2;
        bool is_before = compare_note(note + half, owner) < 0;
        note += is_before ? half + 1 : 0;
        left = is_before ? left - half - 1 : half;
    }
    for (const struct thread_note *start = note; note != end && compare_note(note, owner) == 0;
         note++) {
        struct track *track = note->is_new_thread && note != start
                                  ? renew(table, first, note->since_ns)
                                  : track_at(first, note->since_ns);
        const char *name = keep_text(table, note->name, strlen(note->name));
        if (!track || !name || (*name && !add_name(track, note->since_ns, name)))
            return false;
    }
    return true;
}

static struct track *find_thread(struct track_table *table, const struct owner *owner)
{
    const struct stream *stream = owner->stream;
    struct track *process = find_process(table, owner);
    if (!process)
        return NULL;
    bool is_stream = owner->thread == NO_NUMBER_TOLD;
    struct track_key key = {is_stream ? TRACK_STREAM : TRACK_THREAD, process->trace_name,
                            .instance = owner->instance, .process = process->number,
                            .number = owner->thread};
    /* The kernel's events name no process, and its numbers are those of the first namespace. */
    if (stream->trace->has_switches || stream->trace->has_kernel_events) {
        if (!(owner->instance & INSTANCE_IN_NAMESPACE) || !stream->trace->has_kernel_events)
            key.instance = key.process = 0;
    }
    /* Every CPU's idle thread has the number 0. */
    if ((is_stream || (owner->thread == 0 &&
                       (stream->trace->has_switches || stream->trace->has_kernel_events))) &&
        !(key.stream_name = keep_text(table, stream->name, strlen(stream->name))))
        return NULL;
    struct track *track = find_keyed(table, &key, process);
    for (struct track *each = track; each && process->number != NO_NUMBER_TOLD;
         each = each->successor)
        if (each->process->number == NO_NUMBER_TOLD)
            each->process = process;
    /* A process has the number of its first thread, which may have only the kernel's events. */
    if (stream->trace->has_kernel_events && process->number > 0 &&
        process->number != owner->thread &&
        !find_thread(table,
                     &(struct owner){stream, process->number, process->number, owner->instance}))
        return NULL;
    return track && (is_stream || take_notes(table, track, owner)) ? track : NULL;
}

/* For any thread */

struct track *tracks_find_slowly(struct track_finder *finder, const struct owner *owner)
{
    pthread_mutex_lock(&finder->table->mutex);
    struct track *track = find_thread(finder->table, owner);
    pthread_mutex_unlock(&finder->table->mutex);
    if (track)
        *tracks_recent(finder, owner) = (struct recent_thread){*owner, track};
    return track;
}

struct track *tracks_find_cpu(struct track_finder *finder, const struct stream *stream, int64_t cpu)
{
    /* No event tells of such an instance, so the cache can hold this too. */
    struct owner owner = {stream, cpu, NO_NUMBER_TOLD, cpu == NO_NUMBER_TOLD ? 0 : INT64_MAX};
    if (cpu == NO_NUMBER_TOLD)
        return tracks_find(finder, &owner);
    struct recent_thread *recent = tracks_recent(finder, &owner);
    if (memcmp(&recent->owner, &owner, sizeof owner) == 0)
        return recent->track;
    struct track_table *table = finder->table;
    pthread_mutex_lock(&table->mutex);
    struct track *track = find_process(table, &owner);
    if (track)
        track = find_keyed(table, &(struct track_key){TRACK_CPU, track->trace_name, .number = cpu},
                           track);
    pthread_mutex_unlock(&table->mutex);
    if (track)
        *recent = (struct recent_thread){owner, track};
    return track;
}

const char *tracks_keep_text(struct track_finder *finder, const char *text, size_t size)
{
    void **slot = table_slot(&finder->texts, text, size);
    if (slot && !*slot) {
        pthread_mutex_lock(&finder->table->mutex);
        *slot = (void *)keep_text(finder->table, text, size);
        pthread_mutex_unlock(&finder->table->mutex);
    }
    return slot ? *slot : NULL;
}

void track_finder_free(struct track_finder *finder)
{
    table_free(&finder->texts);
}

struct track *tracks_renew(struct track_table *table, struct track *track, int64_t time_ns)
{
    pthread_mutex_lock(&table->mutex);
    track = renew(table, track, time_ns);
    pthread_mutex_unlock(&table->mutex);
    return track;
}

bool tracks_name(struct track_table *table, struct track *track, int64_t time_ns, const char *kept)
{
    pthread_mutex_lock(&table->mutex);
    bool is_named = add_name(track, time_ns, kept);
    pthread_mutex_unlock(&table->mutex);
    return is_named;
}

const char *track_name_at(const struct track *track, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = track->names.count; low + 1 < high;) {
        size_t middle = low + (high - low) / 2;
        *(track->names.items[middle].since_ns <= time_ns ? &low : &high) = middle;
    }
    return track->names.count ? track->names.items[low].text : NULL;
}

bool tracks_are_twins(const struct track *a, const struct track *b)
{
    if (a->kind != b->kind || a->number != b->number || a->trace_name == b->trace_name)
        return false;
    return a->kind == TRACK_PROCESS
               ? a->host && a->host == b->host && a->instance == b->instance
               : a->kind == TRACK_THREAD && tracks_are_twins(a->process, b->process);
}

void track_table_free(struct track_table *table)
{
    for (uint32_t index = 1; index <= table->count; index++)
        VECTOR_FREE(&tracks_get(table, index)->names);
    for (size_t i = 0; i < MOST_TRACK_CHUNKS && table->chunks[i]; i++)
        free(table->chunks[i]);
    table_free(&table->by_key);
    table_free(&table->texts);
    arena_free(&table->arena);
}
