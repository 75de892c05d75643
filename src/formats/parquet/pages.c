#include "formats/parquet/pages.h"

#include "base/threads.h"

enum {
    EVENTS_A_CHECKPOINT = 1024,
    HEAVY_EVENT_BYTES = 16 << 10,
    MOST_KEPT_BYTES = 8 << 20,
};

/* The rows of a table since the latest run. */
struct draft {
    const struct event_table *table;
    struct column *columns;
    uint32_t row_count;
    size_t kept_bytes; /* room that its columns hold on to */
};

struct page_printer {
    struct printer printer;
    struct tables *tables;
    const struct event_table *losses, *spans;
    bool lists_events; /* and losses */
    bool lists_spans;  /* and threads */
    struct track_finder finder;
    met_threads threads;
    struct decoding decoding;
    struct arena own_arena;
    size_t kept_bytes; /* the sum of the drafts' */
    VECTOR(struct draft *) touched;
    struct draft drafts[FIXED_TABLES + MOST_TABLES];
};

static void free_drafts(struct page_printer *printer)
{
    for (struct draft *draft = printer->drafts; draft < printer->drafts + COUNT_OF(printer->drafts);
         draft++) {
        if (draft->columns)
            columns_free(draft->columns, draft->table->schema.column_count);
        *draft = (struct draft){0};
    }
    printer->kept_bytes = 0;
}

static ALWAYS_INLINE struct column *start_row(struct page_printer *printer,
                                              const struct event_table *table)
{
    struct draft *draft = &printer->drafts[table->number];
    if (UNLIKELY(draft->row_count++ == 0)) {
        draft->table = table;
        if (!draft->columns)
            draft->columns = calloc(table->schema.column_count, sizeof *draft->columns);
        if (!draft->columns || !VECTOR_PUSH(&printer->touched, draft))
            return NULL;
    }
    return draft->columns;
}

static bool put_mark(struct buffer *out, enum run_kind kind)
{
    buffer_append(out, &(struct run_head){.kind = kind}, sizeof(struct run_head));
    return !out->failed;
}

static void put_runs(struct page_printer *printer, struct buffer *out)
{
    for (size_t i = 0; i < printer->touched.count; i++) {
        struct draft *draft = printer->touched.items[i];
        struct run_head head = {RUN_ROWS, draft->row_count, draft->table};
        part_add(out, &head, sizeof head);
        size_t kept_bytes = 0;
        for (uint32_t j = 0; j < draft->table->schema.column_count; j++) {
            struct buffer *parts = draft->columns[j].parts;
            for (struct buffer *part = parts; part < parts + PARTS; part++) {
                part_add(out, &part->size, sizeof part->size);
                if (part->size)
                    part_add(out, part->data, part->size);
                out->failed |= part->failed;
                kept_bytes += part->capacity;
                part->size = 0;
            }
        }
        draft->row_count = 0;
        printer->kept_bytes += kept_bytes - draft->kept_bytes;
        draft->kept_bytes = kept_bytes;
    }
    printer->touched.count = 0;
}

static bool is_missing_data(const struct notice *notice)
{
    return notice && notice->shown.kind != SPUR_NOTICE_WARNING;
}

static bool put_loss(struct page_printer *printer, const struct notice *loss)
{
    struct shredder shredder = {.columns = start_row(printer, printer->losses)};
    if (shredder.columns)
        shred_loss(&shredder, printer->losses, loss);
    return shredder.columns != NULL;
}

/* For the event that was just decoded. */
static ALWAYS_INLINE bool put_standing(struct page_printer *printer, const struct row_plan *plan,
                                       const struct event *event, uint64_t event_number,
                                       struct shredder *shredder)
{
    const struct spur_value *frame =
        printer->decoding.values + scope_size(event->class, SCOPE_PACKET_CONTEXT);
    const struct spur_value *name = thread_name_told(&plan->places, event, frame);
    struct standing standing;
    if (!standing_of(&printer->finder, &plan->places, event, frame, &standing) ||
        (standing.track->kind == TRACK_THREAD &&
         !met_threads_add(&printer->threads, standing.track, event_number, event->time_ns, name)))
        return false;
    if (standing.state == NO_SPAN)
        return true;
    /* A thread may have no events but the ends of spans. */
    if (standing.end_track && standing.end_track->kind == TRACK_THREAD &&
        !met_threads_add(&printer->threads, standing.end_track, event_number + 1,
                         (int64_t)((uint64_t)event->time_ns + standing.duration_ns), NULL))
        return false;
    if ((shredder->columns = start_row(printer, printer->spans)))
        shred_span(shredder, printer->spans, event->time_ns, &standing, name);
    return shredder->columns != NULL;
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *out,
                        struct notices *faults)
{
    struct page_printer *printer = (struct page_printer *)base;
    struct spur_error error;
    arena_reset(&printer->own_arena);
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        const struct row_plan *plan =
            class_cache_get(&printer->tables->plans, event->class, &printer->own_arena);
        if (UNLIKELY(!plan || !plan->table))
            return put_mark(out, RUN_NO_TABLE);
        struct shredder shredder = {0};
        bool is_decoded = decoding_run_whole(&printer->decoding, event, &error);
        if (UNLIKELY(!is_decoded)) {
            struct notice fault = notice_of_line(&error, NULL);
            notices_add_error(faults, &error);
            if (printer->lists_events ? !put_loss(printer, &fault) : error.code == SPUR_ENOMEM)
                return false;
        } else if (printer->lists_events) {
            if (UNLIKELY(!plan->table->schema.column_count))
                return put_mark(out, RUN_MISFIT);
            if (!(shredder.columns = start_row(printer, plan->table)))
                return false;
            shred_event(&shredder, plan, event, printer->decoding.values);
        }
        if (is_decoded && printer->lists_spans &&
            !put_standing(printer, plan, event, 2 * (slice->events_before + i) + 1, &shredder))
            return false;
        if (UNLIKELY(shredder.has_misfit))
            return put_mark(out, RUN_MISFIT);
        if (UNLIKELY((slice->events_before + i + 1) % EVENTS_A_CHECKPOINT == 0 ||
                     shredder.weight >= HEAVY_EVENT_BYTES)) {
            put_runs(printer, out);
            put_mark(out, RUN_CHECKPOINT);
        }
    }
    bool has_loss = printer->lists_events && is_missing_data(slice->notice);
    if (has_loss && !put_loss(printer, slice->notice))
        return false;
    put_runs(printer, out);
    if (has_loss)
        put_mark(out, RUN_CHECKPOINT);
    if (printer->kept_bytes > MOST_KEPT_BYTES)
        free_drafts(printer);
    return !out->failed;
}

static void close_printer(struct printer *base)
{
    struct page_printer *printer = (struct page_printer *)base;
    struct tables *tables = printer->tables;
    lock_eagerly(&tables->plans.mutex);
    tables->schemas.failed |= !met_threads_join(&tables->threads, &printer->threads);
    pthread_mutex_unlock(&tables->plans.mutex);
    VECTOR_FREE(&printer->threads);
    track_finder_free(&printer->finder);
    free_drafts(printer);
    VECTOR_FREE(&printer->touched);
    decoding_free(&printer->decoding);
    arena_free(&printer->own_arena);
    free(printer);
}

struct printer *pages_open_printer(struct tables *tables)
{
    struct page_printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return NULL;
    printer->printer = (struct printer){print_slice, close_printer};
    printer->tables = tables;
    printer->lists_events = !tables->has_turned_to_spans;
    printer->lists_spans = tables->has_turned_to_spans || !tables->request->has_pass_for_spans;
    printer->finder.table = tables->request->tracks;
    lock_eagerly(&tables->plans.mutex);
    printer->losses = tables->list.items[LOSS_TABLE];
    printer->spans = tables->list.items[SPAN_TABLE];
    pthread_mutex_unlock(&tables->plans.mutex);
    return &printer->printer;
}
