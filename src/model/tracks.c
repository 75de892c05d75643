#include "model/tracks.h"

#include <stdio.h>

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

bool owner_is_numbered_by_kernel(const struct owner *owner)
{
    /* Linux gives the first PID namespace a fixed inode, and all others one from here up. */
    const int64_t first_later_inode = 0xF0000000;
    const struct trace *trace = owner->stream->trace;
    return trace->kernel ? owner->instance < first_later_inode : trace->has_switches;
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
                            .is_scheduled = like->is_scheduled,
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
                                                 key->number, false, key->trace_name,
                                                 key->stream_name, process, .since_ns = INT64_MIN});
    return slot ? *slot : NULL;
}

static struct track *find_process(struct track_table *table, const struct owner *owner)
{
    const struct trace *trace = owner->stream->trace;
    int64_t number = owner->process;
    if (number == NO_NUMBER_TOLD && trace_process(trace) >= 0)
        number = trace_process(trace);
    if (number == PROCESS_NOT_TOLD && (trace->has_kernel_events || trace->has_switches))
        number = NO_NUMBER_TOLD;
    /* To the kernel a process is still the same after exec. */
    bool is_shared = trace->kernel && owner_is_numbered_by_kernel(owner) &&
                     (number != NO_NUMBER_TOLD || owner->thread != NO_NUMBER_TOLD);
    const char *name = (is_shared ? trace->kernel : trace)->name;
    bool has_instance = !is_shared && (number != NO_NUMBER_TOLD || !trace->has_switches);
    struct track_key key = {TRACK_PROCESS, keep_text(table, name, strlen(name)),
                            .instance = has_instance ? owner->instance : 0, .number = number};
    uint32_t old_count = table->count;
    struct track *process = find_keyed(table, &key, NULL);
    if (table->count != old_count)
        process->instance = key.instance;
    bool is_news = process && !process->program && number != NO_NUMBER_TOLD;
    char entry[64];
    snprintf(entry, sizeof entry, PROCESS_NAME_ENTRY, number);
    const char *program = is_news ? environment_text(&trace->environment, entry, false) : NULL;
    if (is_news && !program)
        program = environment_text(&trace->environment, "procname", false);
    return !program || (process->program = keep_text(table, program, strlen(program))) ? process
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
    struct track *next =
        add_track(table, &(struct track){track->kind, 0, track->fingerprint, track->number,
                                         track->is_scheduled, track->trace_name, track->stream_name,
                                         track->process, .since_ns = time_ns});
    if (next) {
        next->process_start_ns = track->process_start_ns;
        next->may_inherit = track->may_inherit;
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

/* The first that is not before the owner's. The trace must have some. */
static const struct thread_note *find_note(const struct owner *owner)
{
    const struct trace *trace = owner->stream->trace;
    const struct thread_note *note = trace->thread_notes;
    for (size_t left = trace->thread_note_count; left;) {
        size_t half = left / 2;
        bool is_before = compare_note(note + half, owner) < 0;
        note += is_before ? half + 1 : 0;
        left = is_before ? left - half - 1 : half;
    }
    return note;
}

/* When its process had its first event, or INT64_MIN if that is not known. */
static int64_t find_process_start(const struct owner *owner)
{
    const struct trace *trace = owner->stream->trace;
    if (!trace->thread_note_count)
        return INT64_MIN;
    const struct thread_note *note =
        find_note(&(struct owner){owner->stream, INT64_MIN, .instance = owner->instance});
    int64_t start_ns = INT64_MAX;
    for (; note < trace->thread_notes + trace->thread_note_count &&
           note->process_instance == owner->instance;
         note++)
        start_ns = MIN(start_ns, note->since_ns);
    return start_ns == INT64_MAX ? INT64_MIN : start_ns;
}

/* Only the thread that called fork() goes on in the child, and it has the child's number. */
static void note_inheritance(struct track *first, const struct owner *owner)
{
    bool is_later_process = (owner->instance & ~INSTANCE_IN_NAMESPACE) > 1;
    if (!owner->stream->trace->has_all_begins || !is_later_process ||
        owner->thread != owner->process)
        return;
    for (struct track *track = first; track; track = track->successor)
        if (!track->may_inherit) {
            track->process_start_ns = find_process_start(owner);
            track->may_inherit = true;
        }
}

/* Takes what the tracer has noted of the threads that had this number. */
static bool take_notes(struct track_table *table, struct track *first, const struct owner *owner)
{
    const struct trace *trace = owner->stream->trace;
    if (!trace->thread_note_count)
        return true;
    const struct thread_note *note = find_note(owner),
                             *end = trace->thread_notes + trace->thread_note_count;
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

/* A trace that does not declare its classes may be several, merged under a kernel's environment. */
static bool is_claim(const struct owner *owner, const struct track *process)
{
    const struct trace *trace = owner->stream->trace;
    return owner_is_numbered_by_kernel(owner) && !owner->instance && owner->thread > 0 &&
           process->number > 0 &&
           (trace->classes_to_come || !environment_is_of_kernel(&trace->environment));
}

static void set_apart(struct track *stand_in)
{
    if (stand_in->claimed)
        stand_in->successor = stand_in->claimed = NULL;
    stand_in->is_apart = true;
}

/* Returns the track for the events of that process. */
static struct track *claim(struct track_table *table, struct track *first, struct track *process)
{
    first->claimant = first->claimant ? first->claimant : process->number;
    if (first->claims == CLAIMS_AGREE && first->claimant != process->number) {
        first->claims = CLAIMS_DIFFER;
        table->has_rival_claims = true;
    }
    if (first->claims < CLAIMS_STAND_IN)
        return first;
    struct track_key key = {TRACK_THREAD, first->trace_name, .process = process->number,
                            .number = first->number};
    struct track *stand_in = find_keyed(table, &key, process);
    if (stand_in && first->claims == CLAIMS_VOID)
        set_apart(stand_in);
    else if (stand_in)
        stand_in->successor = stand_in->claimed = first;
    return stand_in;
}

static struct track *find_thread(struct track_table *table, const struct owner *owner);

/* A process has the number of its first thread, which may have only the kernel's events. */
static bool tell_first_thread(struct track_table *table, const struct owner *owner,
                              const struct track *process)
{
    return !owner->stream->trace->kernel || process->number <= 0 ||
           process->number == owner->thread ||
           find_thread(table, &(struct owner){owner->stream, process->number, process->number,
                                              owner->instance});
}

static struct track *find_thread(struct track_table *table, const struct owner *owner)
{
    const struct stream *stream = owner->stream;
    struct track *process = find_process(table, owner);
    if (!process)
        return NULL;
    bool is_stream = owner->thread == NO_NUMBER_TOLD;
    /* Two traces may have streams of one name. */
    const char *trace_name =
        is_stream ? keep_text(table, stream->trace->name, strlen(stream->trace->name))
                  : process->trace_name;
    struct track_key key = {is_stream ? TRACK_STREAM : TRACK_THREAD, trace_name,
                            .instance = owner->instance, .process = process->number,
                            .number = owner->thread};
    if (owner_is_numbered_by_kernel(owner))
        key.instance = key.process = 0;
    /* Every CPU's idle thread has the number 0. */
    if ((is_stream ||
         (owner->thread == 0 && (stream->trace->has_switches || stream->trace->kernel))) &&
        !(key.stream_name = keep_text(table, stream->name, strlen(stream->name))))
        return NULL;
    uint32_t old_count = table->count;
    struct track *track = find_keyed(table, &key, process);
    if (table->count != old_count)
        track->is_scheduled = !is_stream && owner_is_numbered_by_kernel(owner);
    if (track && is_claim(owner, process))
        track = claim(table, track, process);
    for (struct track *each = track; each && process->number != NO_NUMBER_TOLD;
         each = each->successor)
        if (each->process->number == NO_NUMBER_TOLD)
            each->process = process;
    if (!tell_first_thread(table, owner, process))
        return NULL;
    if (!track || (!is_stream && !take_notes(table, track, owner)))
        return NULL;
    note_inheritance(track, owner);
    return track;
}

/* For any thread */

struct track *tracks_find_slowly(struct track_finder *finder, const struct owner *owner)
{
    void **slot = table_slot(&finder->known, owner, sizeof *owner);
    if (slot && !*slot) {
        pthread_mutex_lock(&finder->table->mutex);
        *slot = find_thread(finder->table, owner);
        pthread_mutex_unlock(&finder->table->mutex);
    }
    struct track *track = slot ? *slot : NULL;
    if (track)
        *tracks_recent(finder, owner) = (struct recent_thread){*owner, track};
    return track;
}

struct track *tracks_find_process(struct track_table *table, const struct owner *owner)
{
    pthread_mutex_lock(&table->mutex);
    struct track *process = find_process(table, owner);
    process = process && tell_first_thread(table, owner, process) ? process : NULL;
    pthread_mutex_unlock(&table->mutex);
    return process;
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
    struct track *track = find_process(table, &(struct owner){stream, cpu, NO_NUMBER_TOLD, 0});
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
    table_free(&finder->known);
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

void tracks_refute_claim(struct track_table *table, const struct track *stand_in)
{
    pthread_mutex_lock(&table->mutex);
    stand_in->claimed->claims = CLAIMS_INTERLEAVE;
    pthread_mutex_unlock(&table->mutex);
}

/* The kernel's thread may have been given the process of a claimant. */
static void void_claims(struct track_table *table, struct track *first)
{
    struct track_key key = {TRACK_PROCESS, first->trace_name, .number = NO_NUMBER_TOLD};
    struct track *untold = find_keyed(table, &key, NULL);
    for (struct track *each = first; each && untold; each = each->successor)
        each->process = untold;
    first->claims = CLAIMS_VOID;
    if (!table->void_number || first->number < table->void_number)
        table->void_number = first->number;
}

bool tracks_settle_claims(struct track_table *table)
{
    bool has_changed = false;
    pthread_mutex_lock(&table->mutex);
    /* A stand-in comes after the thread that it claims. */
    for (uint32_t index = 1; table->has_rival_claims && index <= table->count; index++) {
        struct track *track = tracks_get(table, index);
        has_changed |= track->claims == CLAIMS_DIFFER || track->claims == CLAIMS_INTERLEAVE;
        if (track->claims == CLAIMS_DIFFER)
            track->claims = CLAIMS_STAND_IN;
        else if (track->claims == CLAIMS_INTERLEAVE)
            void_claims(table, track);
        else if (track->claimed && track->claimed->claims == CLAIMS_VOID)
            set_apart(track);
    }
    pthread_mutex_unlock(&table->mutex);
    return has_changed;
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
