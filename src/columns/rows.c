#include "columns/rows.h"

#include <assert.h>

#include "base/threads.h"
#include "model/formless.h"

enum {
    MOST_KEPT_BYTES = 8 << 20
};

/* What an event's standing adds to its row. */
struct stand {
    struct standing standing;
    const char *thread_name;
    int64_t process;
};

/* A run, with a series for each source of its plan. */
struct decoded_run {
    const struct run *run;
    const struct class_plan *class;
    const struct row_plan *plan;
    struct series *series;
    uint32_t *rows;           /* of its events, where its table has other runs too */
    struct decoded_run *next; /* of that table */
    bool is_first;
};

/* Standings */

static const char *keep(struct row_maker *maker, const char *text, size_t size, const char **latest)
{
    if (!*latest || strncmp(*latest, text, size) != 0 || strlen(*latest) != size)
        *latest = tracks_keep_text(&maker->finder, text, size);
    return *latest;
}

static bool note_thread(struct row_maker *maker, const struct event *event, uint64_t number,
                        const struct standing *standing, const struct series *names, size_t at)
{
    struct met_thread *thread = NULL;
    if (standing->track->kind == TRACK_THREAD &&
        !(thread = met_threads_add(&maker->threads, standing->track, number, event->time_ns)))
        return false;
    if (thread && UNLIKELY(number > thread->naming_event) && names->form) {
        struct spur_value room;
        const struct spur_value *name = series_value(names, at, &room, &maker->runs.arena);
        if (!name)
            return false;
        if ((name = value_chosen(name))->kind == SPUR_KIND_STRING && name->count) {
            thread->naming_event = number;
            *(char *)mempcpy(thread->told_name, name->as.text,
                             MIN(name->count, LONGEST_THREAD_NAME)) = '\0';
        }
    }
    /* A thread may have no events but the ends of spans. */
    return !standing->end_track || standing->end_track->kind != TRACK_THREAD ||
           met_threads_add(&maker->threads, standing->end_track, number + 1,
                           (int64_t)((uint64_t)event->time_ns + standing->duration_ns));
}

static bool is_plain(const struct series *series)
{
    return series->form == SERIES_ABSENT || series->form == SERIES_NUMBERS;
}

static ALWAYS_INLINE int64_t number_at(const struct series *series, size_t at, int64_t otherwise)
{
    return series->form ? (int64_t)series->words[at] : otherwise;
}

/* Backwards, so that only the last name of a thread is copied. */
static bool note_plain_threads(struct row_maker *maker, const struct run *run,
                               const struct series *series, uint64_t events_before)
{
    for (size_t i = run->count; i--;) {
        const struct event *event = run->events[i];
        struct owner owner = {
            event->packet->stream, number_at(&series[OWNER_THREAD], i, NO_NUMBER_TOLD),
            number_at(&series[OWNER_PROCESS], i, NO_NUMBER_TOLD),
            number_at(&series[OWNER_NAMESPACE], i, event->packet->process_instance)};
        struct track *first = tracks_find(&maker->finder, &owner);
        if (!first)
            return false;
        const struct track *track = track_at(first, event->time_ns);
        uint64_t number = 2 * (events_before + run->positions[i]) + 1;
        if (track->kind != TRACK_THREAD)
            continue;
        struct met_thread *thread = met_threads_add(&maker->threads, track, number, event->time_ns);
        if (!thread || (UNLIKELY(number > thread->naming_event) && series[OWNER_THREAD_NAME].form &&
                        !note_thread(maker, event, number, &(struct standing){.track = track},
                                     &series[OWNER_THREAD_NAME], i)))
            return false;
    }
    return true;
}

/* The place's series, if the run has been decoded for its rows and has that as it was. */
static const struct series *series_at(const struct decoded_run *decoded, struct place place)
{
    for (size_t i = 0; decoded->series && i < decoded->plan->source_count; i++) {
        struct place own = decoded->plan->places[i];
        if (own.type && own.index == place.index && own.in_packet == place.in_packet &&
            !decoded->plan->sources[i].built_in)
            return &decoded->series[i];
    }
    return NULL;
}

/* With `stands`, it fills in those at the run's positions. */
static enum rows_outcome find_standings(struct row_maker *maker, const struct decoded_run *decoded,
                                        uint64_t events_before, struct stand *stands,
                                        struct spur_error *error)
{
    enum {
        DURATION = OWNER_PARTS,
        COUNT
    };
    const struct run *run = decoded->run;
    const struct class_plan *plan = decoded->class;
    struct standing_places own = plan->standing_places;
    bool is_decoded = true;
    struct place places[COUNT];
    struct series series[COUNT];
    struct spur_value frame[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        struct place *place = i == DURATION ? &own.duration : &own.owner.parts[i];
        places[i] = i == OWNER_CPU ? (struct place){0} : *place;
        *place = (struct place){places[i].type, i, false};
        const struct series *known = places[i].type ? series_at(decoded, places[i]) : NULL;
        series[i] = known ? *known : (struct series){0};
        is_decoded &= known || !places[i].type;
    }
    if (!is_decoded &&
        !run_decode(run, plan->standing_decoder, places, COUNT, series, &maker->runs.arena, error))
        return ROWS_UNDECODABLE;
    if (!stands && is_plain(&series[OWNER_THREAD]) && is_plain(&series[OWNER_PROCESS]) &&
        is_plain(&series[OWNER_NAMESPACE]) && !run->class->is_derived)
        return note_plain_threads(maker, run, series, events_before) ? ROWS_MADE : ROWS_NO_MEMORY;

    const char *span_name = NULL, *thread_name = NULL;
    for (size_t i = run->count; i--;) {
        const struct event *event = run->events[i];
        for (uint32_t j = 0; j < COUNT; j++) {
            const struct spur_value *value =
                places[j].type ? series_value(&series[j], i, &frame[j], &maker->runs.arena) : frame;
            if (!value)
                return ROWS_NO_MEMORY;
            if (places[j].type)
                frame[j] = *value;
        }
        struct stand room, *stand = stands ? &stands[run->positions[i]] : &room;
        struct standing *standing = &stand->standing;
        if (!standing_of(&maker->finder, &own, event, frame, standing) ||
            (maker->listing->has_threads &&
             !note_thread(maker, event, 2 * (events_before + run->positions[i]) + 1, standing,
                          &series[OWNER_THREAD_NAME], i)))
            return ROWS_NO_MEMORY;
        if (!stands)
            continue;
        stand->process = track_process_told(
            standing->track, number_told(own.owner.parts[OWNER_PROCESS], event->packet, frame));
        const struct spur_value *told = thread_name_told(&own, event, frame);
        stand->thread_name = told ? keep(maker, told->as.text, told->count, &thread_name)
                                  : track_name_at(standing->track, event->time_ns);
        standing->name = standing->state == SPAN_OPEN
                             ? keep(maker, standing->name, strlen(standing->name), &span_name)
                             : plan->name;
        if (!standing->name || (told && !stand->thread_name))
            return ROWS_NO_MEMORY;
    }
    return ROWS_MADE;
}

/* The built-in columns */

#define NO_WORD ((uint64_t)NO_NUMBER_TOLD)

static uint64_t thread_of(const struct track *track)
{
    return track && track->kind == TRACK_THREAD ? (uint64_t)track->number : NO_WORD;
}

static uint64_t word_of_stand(const struct stand *stand, enum built_in built_in)
{
    const struct standing *standing = &stand->standing;
    switch (built_in) {
    case BUILT_IN_NAME:
        return (uintptr_t)standing->name;
    case BUILT_IN_PROCESS:
        return (uint64_t)stand->process;
    case BUILT_IN_THREAD:
        return thread_of(standing->track);
    case BUILT_IN_THREAD_NAME:
        return stand->thread_name ? (uintptr_t)stand->thread_name : NO_WORD;
    case BUILT_IN_END_THREAD:
        return thread_of(standing->state == SPAN_WHOLE && !standing->end_track
                             ? standing->track
                             : standing->end_track);
    default:
        return standing->task;
    }
}

/* Turns each word that is `absent` into a null. */
static bool mark_nulls(struct series *series, size_t count, uint64_t absent, struct arena *arena)
{
    uint64_t *words = series->words;
    size_t first = 0;
    while (first < count && words[first] != absent)
        first++;
    if (first < count && !(series->nulls = ARENA_ARRAY(arena, uint8_t, count)))
        return false;
    for (size_t i = first; i < count; i++) {
        series->nulls[i] = words[i] == absent;
        words[i] = words[i] == absent ? 0 : words[i];
    }
    return true;
}

static void fill_words(uint64_t *words, size_t count, uint64_t word)
{
    for (size_t i = 0; i < count; i++)
        words[i] = word;
}

/* The series has what the events tell, and the words may be its own. */
static bool tell_owners(const struct series *told, uint64_t *words, size_t count, int64_t otherwise,
                        struct arena *arena)
{
    for (size_t i = 0; told->form != SERIES_NUMBERS && i < count; i++) {
        struct spur_value room;
        const struct spur_value *value = series_value(told, i, &room, arena);
        if (!value)
            return false;
        words[i] = (uint64_t)owner_number(value_chosen(value), otherwise);
    }
    return true;
}

static bool make_built_in(struct decoded_run *decoded, size_t source, const struct stand *stands,
                          struct arena *arena)
{
    const struct run *run = decoded->run;
    const struct event *const *events = run->events;
    const size_t count = run->count;
    enum built_in built_in = decoded->plan->sources[source].built_in;
    struct series *series = &decoded->series[source], told = *series;
    if (built_in == BUILT_IN_MESSAGE)
        return true;
    if (told.form != SERIES_NUMBERS && !series_start(series, SERIES_NUMBERS, NULL, count, arena))
        return false;
    series->type = &plain_types[SPUR_KIND_SIGNED];
    uint64_t *restrict words = series->words;
    if (decoded->plan->sources[source].is_of_standing) {
        assert(stands);
        for (size_t i = 0; i < count; i++)
            words[i] = word_of_stand(&stands[run->positions[i]], built_in);
        return mark_nulls(series, count, built_in == BUILT_IN_TASK ? 0 : NO_WORD, arena);
    }
    switch (built_in) {
    case BUILT_IN_TIME:
        for (size_t i = 0; i < count; i++)
            words[i] = (uint64_t)events[i]->time_ns;
        return mark_nulls(series, count, NO_WORD, arena);
    case BUILT_IN_STREAM:
        for (size_t i = 0; i < count; i++)
            words[i] = (uintptr_t)events[i]->packet->stream->name;
        return true;
    case BUILT_IN_DURATION:
        if (!tell_owners(&told, words, count, 0, arena))
            return false;
        for (size_t i = 0; i < count; i++)
            words[i] = MIN(words[i], (uint64_t)INT64_MAX);
        return true;
    case BUILT_IN_PROCESS:
        if (!tell_owners(&told, words, count, decoded->class->process, arena))
            return false;
        for (size_t i = 0; run->class->trace->has_kernel_events && i < count; i++)
            words[i] = words[i] == (uint64_t)PROCESS_NOT_TOLD ? NO_WORD : words[i];
        return mark_nulls(series, count, NO_WORD, arena);
    case BUILT_IN_THREAD:
    case BUILT_IN_CPU:
        return tell_owners(&told, words, count, NO_NUMBER_TOLD, arena) &&
               (told.form == SERIES_NUMBERS || mark_nulls(series, count, NO_WORD, arena));
    default:
        fill_words(words, count,
                   built_in == BUILT_IN_NAME    ? (uintptr_t)decoded->class->name
                   : built_in == BUILT_IN_TRACE ? (uintptr_t)events[0]->packet->stream->trace->name
                   : built_in == BUILT_IN_LEVEL ? (uint64_t)syslog_level(run->class)
                   : built_in == BUILT_IN_PHASE
                       ? (uintptr_t)phase_name(run->class->annotations.phase)
                       : (uintptr_t)decoded->class->source_code);
        return true;
    }
}

/* Joining the runs of one table */

/* Gives each heading a series with room for all rows, in the quickest form that all runs suit. */
static bool start_joined(const struct decoded_run *first, struct series *joined, size_t row_count,
                         struct arena *arena)
{
    const struct event_table *table = first->plan->table;
    size_t *counts = ARENA_ARRAY(arena, size_t, table->heading_count);
    for (const struct decoded_run *run = first; counts && run; run = run->next)
        for (size_t i = 0; i < run->plan->source_count; i++) {
            const struct series *own = &run->series[i];
            uint32_t heading = run->plan->sources[i].heading;
            const struct schema_node *node = table->headings[heading].node;
            struct series *all = &joined[heading];
            bool is_alike = series_suits(own, node) &&
                            (!all->form || (all->form == own->form &&
                                            (node->kind != NODE_ENUM || all->type == own->type)));
            all->form = is_alike ? own->form : SERIES_VALUES;
            all->type = own->type;
            counts[heading] += own->nulls ? 0 : run->run->count;
        }
    for (size_t i = 0; counts && i < table->heading_count; i++) {
        struct series *all = &joined[i];
        if (all->form && !series_start(all, all->form, all->type, row_count, arena))
            return false;
        if (!all->form || counts[i] == row_count)
            continue;
        if (!(all->nulls = arena_take(arena, row_count)))
            return false;
        memset(all->nulls, true, row_count);
        if (all->words)
            memset(all->words, 0, row_count * sizeof *all->words);
        /* A text of no bytes is still read. */
        for (size_t row = 0; all->pointers && row < row_count; row++)
            all->pointers[row] = all->nulls;
    }
    return counts;
}

static bool scatter(const struct series *own, struct series *all, const uint32_t *rows,
                    size_t count, struct arena *arena)
{
    for (size_t i = 0; all->nulls && i < count; i++)
        all->nulls[rows[i]] = own->nulls && own->nulls[i];
    if (all->form != own->form) {
        struct spur_value *room = arena_take(arena, count * sizeof *room);
        for (size_t i = 0; room && i < count; i++)
            if (!(all->pointers[rows[i]] = series_value(own, i, &room[i], arena)))
                return false;
        return room;
    }
    for (size_t i = 0; own->words && i < count; i++)
        all->words[rows[i]] = own->words[i];
    for (size_t i = 0; own->pointers && i < count; i++)
        all->pointers[rows[i]] = own->pointers[i];
    return true;
}

static bool put_table(struct row_maker *maker, const struct decoded_run *first, struct buffer *out)
{
    const struct event_table *table = first->plan->table;
    struct arena *arena = &maker->runs.arena;
    struct series *joined = ARENA_ARRAY(arena, struct series, table->heading_count);
    size_t row_count = 0;
    for (const struct decoded_run *run = first; run; run = run->next)
        row_count += run->run->count;
    if (!joined || !rows_start(maker, table) ||
        (first->next && !start_joined(first, joined, row_count, arena)))
        return false;
    for (const struct decoded_run *run = first; run; run = run->next)
        for (size_t i = 0; i < run->plan->source_count; i++) {
            struct series *all = &joined[run->plan->sources[i].heading];
            if (!first->next)
                *all = run->series[i];
            else if (!scatter(&run->series[i], all, run->rows, run->run->count, arena))
                return false;
        }
    for (size_t i = 0; i < table->heading_count; i++)
        column_add_series(&maker->filling, table->headings[i].node, &joined[i], row_count);
    rows_pack(maker, table, row_count, out);
    return true;
}

/* Links the runs of each table, and numbers the rows of those that have several. */
static bool link_runs(struct decoded_run *decoded, size_t count, size_t event_count,
                      struct arena *arena)
{
    size_t table_count = 0;
    bool are_shared = false;
    for (size_t i = 0; i < count; i++)
        table_count = MAX(table_count, decoded[i].plan->table->number + 1);
    uint32_t *by_table = ARENA_ARRAY(arena, uint32_t, table_count);
    for (size_t i = count; by_table && i--;) {
        uint32_t *later = &by_table[decoded[i].plan->table->number];
        if (*later)
            (decoded[i].next = &decoded[*later - 1])->is_first = false;
        are_shared |= *later;
        decoded[i].is_first = true;
        decoded[i].rows = decoded[i].run->positions;
        *later = (uint32_t)i + 1;
    }
    if (!by_table || !are_shared || table_count <= FIXED_TABLES)
        return by_table;

    uint32_t *rows = arena_take(arena, event_count * sizeof *rows);
    if (!rows)
        return false;
    memset(by_table, 0, table_count * sizeof *by_table);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < decoded[i].run->count; j++)
            rows[decoded[i].run->positions[j]] = (uint32_t)decoded[i].plan->table->number;
    for (size_t i = 0; i < event_count; i++)
        rows[i] = by_table[rows[i]]++;
    for (size_t i = 0; i < count; i++) {
        if (!(decoded[i].rows = arena_take(arena, decoded[i].run->count * sizeof *rows)))
            return false;
        for (size_t j = 0; j < decoded[i].run->count; j++)
            decoded[i].rows[j] = rows[decoded[i].run->positions[j]];
    }
    return true;
}

/* The whole */

/* Sorts the events, and finds the plan of each run. */
static enum rows_outcome plan_runs(struct row_maker *maker, const struct event *const *events,
                                   size_t count, bool are_spans, struct decoded_run **result)
{
    struct runs *runs = &maker->runs;
    if (!runs_sort(runs, events, count) ||
        !(*result = ARENA_ARRAY(&runs->arena, struct decoded_run, runs->list.count)))
        return ROWS_NO_MEMORY;
    for (size_t i = 0; i < runs->list.count; i++) {
        const struct run *run = &runs->list.items[i];
        const struct class_plan *plan =
            class_cache_get(&maker->listing->tables->plans, run->class, &maker->own_arena);
        if (!plan || !plan->of_event.table)
            return ROWS_NO_TABLE;
        (*result)[i] =
            (struct decoded_run){run, plan, .plan = are_spans ? &plan->of_span : &plan->of_event};
    }
    return ROWS_MADE;
}

static enum rows_outcome decode_runs(struct row_maker *maker, struct decoded_run *decoded,
                                     struct spur_error *error)
{
    struct arena *arena = &maker->runs.arena;
    for (struct decoded_run *run = decoded; run < decoded + maker->runs.list.count; run++) {
        const struct row_plan *plan = run->plan;
        if (plan->is_misfit)
            return ROWS_MISFIT;
        if (!(run->series = arena_take(arena, plan->source_count * sizeof *run->series)))
            return ROWS_NO_MEMORY;
        if (!run_decode(run->run, plan->decoder, plan->places, plan->source_count, run->series,
                        arena, error))
            return ROWS_UNDECODABLE;
    }
    return ROWS_MADE;
}

static enum rows_outcome put_runs(struct row_maker *maker, struct decoded_run *decoded,
                                  size_t event_count, const struct stand *stands,
                                  struct buffer *out)
{
    struct arena *arena = &maker->runs.arena;
    const size_t count = maker->runs.list.count;
    for (struct decoded_run *run = decoded; run < decoded + count; run++) {
        const struct row_plan *plan = run->plan;
        for (size_t i = 0; i < plan->source_count; i++)
            if (plan->sources[i].built_in && !make_built_in(run, i, stands, arena))
                return ROWS_NO_MEMORY;
    }
    bool sound = link_runs(decoded, count, event_count, arena);
    for (size_t i = 0; sound && i < count; i++)
        sound = !decoded[i].is_first || put_table(maker, &decoded[i], out);
    return !sound || maker->filling.failed ? ROWS_NO_MEMORY
           : maker->filling.has_misfit     ? ROWS_MISFIT
                                           : ROWS_MADE;
}

static enum rows_outcome put_spans(struct row_maker *maker, const struct event *const *events,
                                   size_t count, struct stand *stands, struct buffer *out,
                                   struct spur_error *error)
{
    const struct event **spans = arena_take(&maker->own_arena, count * sizeof(struct event *));
    const char *judged = NULL;
    bool is_wanted = false;
    size_t span_count = 0;
    for (size_t i = 0; spans && i < count; i++) {
        const struct standing *standing = &stands[i].standing;
        if (standing->state != NO_SPAN && standing->name != judged)
            is_wanted = tables_want_span(maker->listing->tables, judged = standing->name);
        if (standing->state != NO_SPAN && is_wanted) {
            spans[span_count] = events[i];
            stands[span_count++] = stands[i];
        }
    }
    struct decoded_run *decoded;
    enum rows_outcome outcome =
        spans ? plan_runs(maker, spans, span_count, true, &decoded) : ROWS_NO_MEMORY;
    outcome = outcome ? outcome : decode_runs(maker, decoded, error);
    return outcome ? outcome : put_runs(maker, decoded, span_count, stands, out);
}

enum rows_outcome rows_make(struct row_maker *maker, const struct event *const *events,
                            size_t count, uint64_t events_before, struct buffer *out,
                            struct spur_error *error)
{
    const struct listing *listing = maker->listing;
    struct decoded_run *decoded;
    struct stand *stands = NULL;
    bool has_spans = false;
    arena_reset(&maker->own_arena);
    maker->filling.has_heavy = false;
    enum rows_outcome outcome = plan_runs(maker, events, count, false, &decoded);
    if (!outcome && listing->has_events)
        outcome = decode_runs(maker, decoded, error);
    for (size_t i = 0; !outcome && i < maker->runs.list.count; i++) {
        const struct run *run = decoded[i].run;
        bool may_be_spans =
            listing->has_spans && (run->class->is_derived || run->class->duration_end);
        bool is_kept = may_be_spans || (listing->has_events && decoded[i].plan->needs_standings);
        has_spans |= may_be_spans;
        if (is_kept && !stands && !(stands = ARENA_ARRAY(&maker->own_arena, struct stand, count)))
            return ROWS_NO_MEMORY;
        if (is_kept || listing->has_threads)
            outcome =
                find_standings(maker, &decoded[i], events_before, is_kept ? stands : NULL, error);
    }
    if (!outcome && listing->has_events)
        outcome = put_runs(maker, decoded, count, stands, out);
    return !outcome && has_spans ? put_spans(maker, events, count, stands, out, error) : outcome;
}

bool rows_start(struct row_maker *maker, const struct event_table *table)
{
    maker->filling.arena = &maker->runs.arena;
    maker->filling.finder = &maker->finder;
    if (table->schema.column_count <= maker->column_count)
        return true;
    columns_free(maker->filling.columns, maker->column_count);
    maker->filling.columns = calloc(table->schema.column_count, sizeof(struct column));
    maker->column_count = maker->filling.columns ? table->schema.column_count : 0;
    return maker->filling.columns;
}

void rows_pack(struct row_maker *maker, const struct event_table *table, size_t row_count,
               struct buffer *out)
{
    size_t start = out->size;
    buffer_append(out, &(struct rows_head){table, row_count, ROWS_MADE}, sizeof(struct rows_head));
    for (const struct heading *heading = table->headings;
         heading < table->headings + table->heading_count; heading++)
        for (uint32_t i = heading->node->column; i < heading->node->end_column; i++)
            column_pack(&maker->filling.columns[i], out);
    if (out->size - start > MOST_KEPT_BYTES) {
        columns_free(maker->filling.columns, maker->column_count);
        maker->filling.columns = NULL;
        maker->column_count = 0;
    }
}

void row_maker_close(struct row_maker *maker)
{
    struct listing *listing = maker->listing;
    lock_eagerly(&listing->tables->plans.mutex);
    listing->failed |= !met_threads_join(&listing->threads, &maker->threads);
    pthread_mutex_unlock(&listing->tables->plans.mutex);
    VECTOR_FREE(&maker->threads);
    track_finder_free(&maker->finder);
    runs_free(&maker->runs);
    arena_free(&maker->own_arena);
    columns_free(maker->filling.columns, maker->column_count);
}
