#include "formats/parquet/tables.h"

struct column_spec {
    const char *name;
    enum node_kind kind;
    bool is_optional;
    uint8_t magnitude_bits;
};

/* Spark cannot read timestamps of nanoseconds, so the exact time is a plain integer. */
static const struct column_spec event_columns[BUILT_INS] = {
    {"time", NODE_INTEGER, true, 63},      {"timestamp", NODE_MICROSECONDS, true, 0},
    {"name", NODE_NAME, false, 0},         {"trace", NODE_NAME, false, 0},
    {"stream", NODE_NAME, false, 0},       {"level", NODE_INTEGER, false, 3},
    {"duration", NODE_INTEGER, false, 63}, {"message", NODE_STRING, false, 0},
    {"phase", NODE_STRING, false, 0},      {"source", NODE_STRING, false, 0},
    {"context", NODE_STRUCT, false, 0},    {"fields", NODE_STRUCT, false, 0},
};

static const struct column_spec loss_columns[] = {
    {"time", NODE_INTEGER, true, 63},  {"end", NODE_INTEGER, true, 63},
    {"loss", NODE_STRING, false, 0},   {"count", NODE_INTEGER, true, 64},
    {"trace", NODE_STRING, true, 0},   {"stream", NODE_STRING, true, 0},
    {"message", NODE_STRING, true, 0},
};

static const struct column_spec span_columns[] = {
    {"time", NODE_INTEGER, true, 63},      {"duration", NODE_INTEGER, true, 63},
    {"name", NODE_STRING, false, 0},       {"trace", NODE_NAME, false, 0},
    {"process", NODE_INTEGER, true, 63},   {"thread", NODE_INTEGER, true, 63},
    {"thread_name", NODE_STRING, true, 0}, {"end_thread", NODE_INTEGER, true, 63},
    {"task", NODE_INTEGER, true, 64},
};

static const struct column_spec thread_columns[] = {
    {"trace", NODE_NAME, false, 0},         {"process", NODE_INTEGER, true, 63},
    {"thread", NODE_INTEGER, true, 63},     {"name", NODE_STRING, true, 0},
    {"first_time", NODE_INTEGER, true, 63}, {"last_time", NODE_INTEGER, true, 63},
};

static const struct spur_type no_members = {.kind = SPUR_KIND_STRUCT};

static struct event_table *add_table(struct tables *tables, const struct column_spec *columns,
                                     size_t count)
{
    struct event_table *table = ARENA_NEW(&tables->schemas.arena, struct event_table);
    if ((tables->schemas.failed |= !table || !VECTOR_PUSH(&tables->list, table)))
        return NULL;
    table->schema = (struct schema){&tables->schemas, .root.kind = NODE_STRUCT};
    table->number = tables->list.count - 1;
    for (size_t i = 0; i < count; i++) {
        struct node *node = table->built_in[i] =
            schema_add(&table->schema, &table->schema.root, columns[i].name, columns[i].kind);
        if (!node)
            return NULL;
        node->is_optional = columns[i].is_optional;
        node->magnitude_bits = columns[i].magnitude_bits;
    }
    return table;
}

static const char *name_of(const struct event_class *class)
{
    return class->name ? class->name : "";
}

static struct event_table *find_table(struct tables *tables, const char *name)
{
    struct schemas *schemas = &tables->schemas;
    struct event_table *table = table_get(&tables->by_name, name, strlen(name));
    if (table)
        return table;
    if (tables->list.count == FIXED_TABLES + MOST_TABLES)
        schemas->failed = schemas->is_over_limit = true;
    if (schemas->failed || !(table = add_table(tables, event_columns, BUILT_INS)))
        return NULL;
    table->name = arena_string(&schemas->arena, name, strlen(name));
    schemas->failed |= !table->name || !table_put(&tables->by_name, name, strlen(name), table);
    return schemas->failed ? NULL : table;
}

/* Takes the class's types if there are no values. */
static void merge_row(const struct row_plan *plan, const struct event_class *class,
                      const struct spur_value *values)
{
    struct schema *schema = &plan->table->schema;
    struct node *const *nodes = plan->table->built_in;
    schema->root.visits++;
    for (enum built_in i = 0; i <= BUILT_IN_STREAM; i++)
        nodes[i]->visits++;
    nodes[BUILT_IN_LEVEL]->visits += class->level != NO_LEVEL;
    nodes[BUILT_IN_DURATION]->visits += class->duration_end != 0;
    nodes[BUILT_IN_MESSAGE]->visits += class->message_end != 0;
    nodes[BUILT_IN_PHASE]->visits += class->annotations.phase != PHASE_WHOLE;
    nodes[BUILT_IN_SOURCE]->visits += plan->source != NULL;
    for (enum built_in i = BUILT_IN_CONTEXT; i <= BUILT_IN_FIELDS; i++) {
        const struct spur_type *type = i == BUILT_IN_CONTEXT ? plan->context : plan->payload;
        if (!values) {
            schema_merge_type(schema, nodes[i], type);
            continue;
        }
        schema_merge_value(
            schema, nodes[i],
            &(struct spur_value){SPUR_KIND_STRUCT, type->member_count, type, {.items = values}});
        values += type->member_count;
    }
    /* The type of a class that does not last could be taken for a later one at its address. */
    if (class->index == OWN_CLASS_INDEX)
        nodes[BUILT_IN_CONTEXT]->exact = NULL;
}

static void freeze_table(struct event_table *table)
{
    /* An event may mark any of its fields as missing, whatever their types, as CTF 1.6 allows. */
    for (struct node *field = table->built_in[BUILT_IN_FIELDS]->first_child; field;
         field = field->next)
        field->is_optional = true;
    schema_freeze(&table->schema);
}

static bool type_has_unbounded(const struct spur_type *type)
{
    for (uint32_t i = 0; i < type->member_count; i++)
        if (type_has_unbounded(type->members[i].type))
            return true;
    return type->is_unbounded;
}

static bool class_has_unbounded(const struct event_class *class)
{
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        if (class->scopes[scope] && type_has_unbounded(class->scopes[scope]))
            return true;
    return false;
}

static const void *compile_plan(void *context, const struct event_class *class, struct arena *arena)
{
    struct tables *tables = context;
    struct row_plan *plan = ARENA_NEW(arena, struct row_plan);
    if (!plan || !(plan->context = class_join_contexts(class, arena)))
        return NULL;
    plan->payload = class->scopes[SCOPE_PAYLOAD] ? class->scopes[SCOPE_PAYLOAD] : &no_members;
    plan->source = annotations_place(&class->annotations, arena);
    plan->has_unbounded = !class->trace->is_formless && class_has_unbounded(class);
    plan->places = standing_places_of(class);
    if (tables->has_turned_to_spans) {
        plan->table = tables->list.items[SPAN_TABLE];
        return plan;
    }
    plan->table = find_table(tables, name_of(class));
    if (plan->table && !plan->table->schema.root.visits && !tables->is_surveyed) {
        merge_row(plan, class, NULL);
        freeze_table(plan->table);
    }
    if (tables->schemas.failed)
        plan->table = NULL;
    return plan;
}

static struct event_table *add_frozen_table(struct tables *tables,
                                            const struct column_spec *columns, size_t count)
{
    struct event_table *table = add_table(tables, columns, count);
    if (!table)
        return NULL;
    for (size_t i = 0; i < count; i++)
        table->built_in[i]->visits++;
    schema_freeze(&table->schema);
    return tables->schemas.failed ? NULL : table;
}

const struct event_table *tables_add_empty(struct tables *tables)
{
    struct event_table *table = add_frozen_table(tables, event_columns, BUILT_IN_STREAM + 1);
    if (table)
        table->name = "empty";
    return table;
}

bool tables_init(struct tables *tables, const struct export_request *request)
{
    *tables = (struct tables){.request = request};
    tables->is_merged = calloc(request->class_index_count, sizeof *tables->is_merged);
    if (!class_cache_init(&tables->plans, request->class_index_count, compile_plan, tables) ||
        !tables->is_merged)
        return false;
    return add_frozen_table(tables, loss_columns, COUNT_OF(loss_columns)) &&
           add_frozen_table(tables, span_columns, COUNT_OF(span_columns)) &&
           add_frozen_table(tables, thread_columns, COUNT_OF(thread_columns));
}

void tables_free(struct tables *tables)
{
    arena_free(&tables->schemas.arena);
    arena_free(&tables->own_arena);
    table_free(&tables->schemas.wide_types);
    table_free(&tables->by_name);
    VECTOR_FREE(&tables->list);
    VECTOR_FREE(&tables->threads);
    class_cache_free(&tables->plans);
    decoding_free(&tables->decoding);
    free(tables->is_merged);
}

bool tables_need_survey(const struct export_request *request)
{
    /* A folded span takes a name that any other class may have. */
    bool is_needed = request->has_derived_events;
    struct table names = {0};
    for (size_t i = 0; i < request->trace_count && !is_needed; i++) {
        const struct trace *trace = request->traces[i];
        is_needed = trace->is_formless;
        for (size_t j = 0; !is_needed && j < trace->class_count; j++) {
            const char *name = name_of(trace->classes[j]);
            is_needed = class_has_unbounded(trace->classes[j]) ||
                        table_get(&names, name, strlen(name)) ||
                        !table_put(&names, name, strlen(name), trace->classes[j]);
        }
    }
    table_free(&names);
    return is_needed;
}

bool tables_fail(struct tables *tables, struct spur_error *error)
{
    pthread_mutex_lock(&tables->plans.mutex);
    bool is_over_limit = tables->schemas.is_over_limit;
    pthread_mutex_unlock(&tables->plans.mutex);
    if (!is_over_limit)
        return fail_memory(error);
    return fail(error, SPUR_ELIMIT,
                "%s: Parquet output is limited to %d event names, %d columns for one and %d for "
                "all; select fewer events, or use --to jsonl",
                tables->request->name, MOST_TABLES, MOST_NODES_A_TABLE, MOST_NODES);
}

/* The types are merged for each event, since any may show one of them to be wide. */
static bool survey_unbounded(struct tables *tables, const struct row_plan *plan,
                             const struct event *event, struct spur_error *error)
{
    if (decoding_run_whole(&tables->decoding, event, error)) {
        for (uint32_t i = 0; i < plan->context->member_count + plan->payload->member_count; i++)
            schemas_note_wide(&tables->schemas, &tables->decoding.values[i]);
    } else if (error->code == SPUR_ENOMEM) {
        return false;
    }
    merge_row(plan, event->class, NULL);
    return true;
}

bool tables_survey(struct tables *tables, const struct slice *slice, struct spur_error *error)
{
    tables->is_surveyed = true;
    arena_reset(&tables->own_arena);
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        const struct event_class *class = event->class;
        if (tables->is_merged[class->index])
            continue;
        const struct row_plan *plan = class_cache_get(&tables->plans, class, &tables->own_arena);
        if (!plan || !plan->table)
            return tables_fail(tables, error);
        if (plan->has_unbounded) {
            if (!survey_unbounded(tables, plan, event, error))
                return false;
        } else if (!class->trace->is_formless) {
            merge_row(plan, class, NULL);
            tables->is_merged[class->index] = class->index != OWN_CLASS_INDEX;
        } else if (decoding_run_whole(&tables->decoding, event, error)) {
            merge_row(plan, class, tables->decoding.values);
        } else if (error->code == SPUR_ENOMEM) {
            return false;
        }
    }
    return !tables->schemas.failed || tables_fail(tables, error);
}

bool tables_end_survey(struct tables *tables, struct spur_error *error)
{
    for (size_t i = FIXED_TABLES; i < tables->list.count; i++)
        if (tables->list.items[i]->schema.root.visits)
            freeze_table(tables->list.items[i]);
    return !tables->schemas.failed || tables_fail(tables, error);
}

static ALWAYS_INLINE void put_number(struct shredder *shredder, const struct node *node,
                                     bool is_present, uint64_t number)
{
    if (!node->end_column)
        return;
    if (is_present)
        shred_word(shredder, node, number, 0);
    else
        shred_null(shredder, node);
}

static ALWAYS_INLINE void put_string(struct shredder *shredder, const struct node *node,
                                     const char *text)
{
    if (!node->end_column)
        return;
    if (text)
        shred_text(shredder, node, text, strlen(text));
    else
        shred_null(shredder, node);
}

void shred_event(struct shredder *shredder, const struct row_plan *plan, const struct event *event,
                 const struct spur_value *values)
{
    struct node *const *nodes = plan->table->built_in;
    const struct event_class *class = event->class;
    const struct stream *stream = event->packet->stream;
    const struct spur_value *frame = values + scope_size(class, SCOPE_PACKET_CONTEXT);
    const struct spur_value *duration = frame_extra(frame, class->duration_end);
    const struct spur_value *message = frame_extra(frame, class->message_end);
    put_number(shredder, nodes[BUILT_IN_TIME], event->time_ns != SPUR_NO_TIME,
               (uint64_t)event->time_ns);
    shred_word(shredder, nodes[BUILT_IN_TRACE], (uintptr_t)stream->trace->name, 0);
    shred_word(shredder, nodes[BUILT_IN_STREAM], (uintptr_t)stream->name, 0);
    put_number(shredder, nodes[BUILT_IN_LEVEL], class->level != NO_LEVEL,
               (uint64_t)syslog_level(class));
    put_number(shredder, nodes[BUILT_IN_DURATION], duration != NULL,
               duration ? MIN(duration->as.u64, (uint64_t)INT64_MAX) : 0);
    if (message)
        shred_text(shredder, nodes[BUILT_IN_MESSAGE], message->as.text, message->count);
    else
        put_string(shredder, nodes[BUILT_IN_MESSAGE], NULL);
    put_string(shredder, nodes[BUILT_IN_PHASE], phase_name(class->annotations.phase));
    put_string(shredder, nodes[BUILT_IN_SOURCE], plan->source);
    shred_members(shredder, nodes[BUILT_IN_CONTEXT], plan->context, values);
    shred_members(shredder, nodes[BUILT_IN_FIELDS], plan->payload,
                  values + plan->context->member_count);
}

void shred_loss(struct shredder *shredder, const struct event_table *table,
                const struct notice *loss)
{
    struct node *const *node = table->built_in;
    const struct spur_notice *shown = &loss->shown;
    put_number(shredder, *node++, shown->begin_ns != SPUR_NO_TIME, (uint64_t)shown->begin_ns);
    put_number(shredder, *node++, shown->end_ns != SPUR_NO_TIME, (uint64_t)shown->end_ns);
    put_string(shredder, *node++, gap_kind(loss));
    put_number(shredder, *node++, shown->count != 0, shown->count);
    const struct trace *trace = loss->stream ? loss->stream->trace : loss->trace;
    put_string(shredder, *node++, trace ? trace->name : NULL);
    put_string(shredder, *node++, loss->stream ? loss->stream->name : NULL);
    put_string(shredder, *node, gap_message(loss));
}

static void put_thread_number(struct shredder *shredder, const struct node *node,
                              const struct track *track)
{
    bool is_thread = track && track->kind == TRACK_THREAD;
    put_number(shredder, node, is_thread, is_thread ? (uint64_t)track->number : 0);
}

/* Fills the columns of the trace, the process and the thread, and returns the next. */
static struct node *const *put_track(struct shredder *shredder, struct node *const *node,
                                     const struct track *track)
{
    int64_t process = track->process->number;
    shred_word(shredder, *node++, (uintptr_t)track->trace_name, 0);
    put_number(shredder, *node++, process != NO_NUMBER_TOLD, (uint64_t)process);
    put_thread_number(shredder, *node++, track);
    return node;
}

void shred_span(struct shredder *shredder, const struct event_table *table, int64_t time_ns,
                const struct standing *standing, const struct spur_value *thread_name)
{
    struct node *const *node = table->built_in;
    bool is_whole = standing->state == SPAN_WHOLE;
    put_number(shredder, *node++, time_ns != SPUR_NO_TIME, (uint64_t)time_ns);
    put_number(shredder, *node++, is_whole, MIN(standing->duration_ns, (uint64_t)INT64_MAX));
    put_string(shredder, *node++, standing->name);
    node = put_track(shredder, node, standing->track);
    if (thread_name)
        shred_text(shredder, *node++, thread_name->as.text, thread_name->count);
    else
        put_string(shredder, *node++, track_name_at(standing->track, time_ns));
    put_thread_number(shredder, *node++,
                      is_whole && !standing->end_track ? standing->track : standing->end_track);
    put_number(shredder, *node, standing->task != 0, standing->task);
}

void shred_thread(struct shredder *shredder, const struct event_table *table,
                  const struct met_thread *thread)
{
    struct node *const *node = put_track(shredder, table->built_in, thread->track);
    struct time_range times = thread->times;
    put_string(shredder, *node++,
               thread->naming_event ? thread->told_name : track_name_at(thread->track, INT64_MAX));
    put_number(shredder, *node++, times.begin_ns != SPUR_NO_TIME, (uint64_t)times.begin_ns);
    put_number(shredder, *node, times.end_ns != SPUR_NO_TIME, (uint64_t)times.end_ns);
}

void table_complete_rows(const struct event_table *table, struct column *columns, size_t row_count)
{
    if (!table->name)
        return;
    const struct buffer *time = columns[BUILT_IN_TIME].parts;
    struct buffer *stamp = columns[BUILT_IN_TIMESTAMP].parts;
    struct buffer *name = &columns[BUILT_IN_NAME].parts[PART_VALUES];
    buffer_append(&stamp[PART_LEVELS], time[PART_LEVELS].data, time[PART_LEVELS].size);
    if (!buffer_reserve(&stamp[PART_VALUES], time[PART_VALUES].size) ||
        !buffer_reserve(name, row_count * sizeof(uint64_t)))
        return;
    const int64_t *times_ns = (const int64_t *)time[PART_VALUES].data;
    int64_t *times_us = (int64_t *)stamp[PART_VALUES].data;
    for (size_t i = 0, count = time[PART_VALUES].size / sizeof *times_ns; i < count; i++)
        times_us[i] = times_ns[i] >= 0 ? times_ns[i] / 1000 : ~(~times_ns[i] / 1000);
    stamp[PART_VALUES].size = time[PART_VALUES].size;
    uint64_t *names = (uint64_t *)name->data, address = (uintptr_t)table->name;
    for (size_t i = 0; i < row_count; i++)
        names[i] = address;
    name->size = row_count * sizeof *names;
}
