#include "columns/tables.h"

#include "columns/flat.h"
#include "columns/lists.h"
#include "columns/plans.h"
#include "model/name_pattern.h"

/* Spark cannot read timestamps of nanoseconds, so Parquet's exact time is a plain integer. */
static const struct column_spec specs[BUILT_INS] = {
    [BUILT_IN_TIME] = {"time", NODE_NANOSECONDS, true, 63},
    [BUILT_IN_TIMESTAMP] = {"timestamp", NODE_MICROSECONDS, true, 0},
    [BUILT_IN_NAME] = {"name", NODE_NAME, false, 0},
    [BUILT_IN_TRACE] = {"trace", NODE_NAME, false, 0},
    [BUILT_IN_STREAM] = {"stream", NODE_NAME, false, 0},
    [BUILT_IN_LEVEL] = {"level", NODE_INTEGER, false, 3},
    [BUILT_IN_DURATION] = {"duration", NODE_INTEGER, false, 63},
    [BUILT_IN_MESSAGE] = {"message", NODE_STRING, false, 0},
    [BUILT_IN_PHASE] = {"phase", NODE_NAME, false, 0},
    [BUILT_IN_SOURCE] = {"source", NODE_NAME, false, 0},
    [BUILT_IN_PROCESS] = {"process", NODE_INTEGER, true, 63},
    [BUILT_IN_THREAD] = {"thread", NODE_INTEGER, true, 63},
    [BUILT_IN_THREAD_NAME] = {"thread_name", NODE_NAME, true, 0},
    [BUILT_IN_CPU] = {"cpu", NODE_INTEGER, true, 63},
    [BUILT_IN_END_THREAD] = {"end_thread", NODE_INTEGER, true, 63},
    [BUILT_IN_TASK] = {"task", NODE_INTEGER, true, 64},
    [BUILT_IN_CONTEXT] = {"context", NODE_STRUCT, false, 0},
    [BUILT_IN_FIELDS] = {"fields", NODE_STRUCT, false, 0},
    [BUILT_IN_END_FIELDS] = {"end", NODE_STRUCT, false, 0},
};

static const enum built_in nested_columns[] = {
    BUILT_IN_TIME,    BUILT_IN_TIMESTAMP, BUILT_IN_NAME,    BUILT_IN_TRACE, BUILT_IN_STREAM,
    BUILT_IN_LEVEL,   BUILT_IN_DURATION,  BUILT_IN_MESSAGE, BUILT_IN_PHASE, BUILT_IN_SOURCE,
    BUILT_IN_CONTEXT, BUILT_IN_FIELDS,    NO_BUILT_IN};

const enum built_in span_columns[] = {
    BUILT_IN_TIME,   BUILT_IN_DURATION,    BUILT_IN_NAME,       BUILT_IN_TRACE, BUILT_IN_PROCESS,
    BUILT_IN_THREAD, BUILT_IN_THREAD_NAME, BUILT_IN_END_THREAD, BUILT_IN_TASK,  NO_BUILT_IN};

static const struct spur_type no_members = {.kind = SPUR_KIND_STRUCT};

static struct schema_node *add_column(struct event_table *table, const struct column_spec *spec)
{
    struct schema_node *node =
        schema_add(&table->schema, &table->schema.root, spec->name, spec->kind);
    if (node) {
        node->is_optional = spec->is_optional;
        node->magnitude_bits = spec->magnitude_bits;
    }
    return node;
}

static struct event_table *add_table(struct tables *tables)
{
    struct event_table *table = ARENA_NEW(&tables->schemas.arena, struct event_table);
    if ((tables->schemas.failed |= !table || !VECTOR_PUSH(&tables->list, table)))
        return NULL;
    table->schema = (struct schema){&tables->schemas, .root.kind = NODE_STRUCT};
    table->number = tables->list.count - 1;
    return table;
}

/* A flat table has them all, and chooses among them when it is frozen. */
static struct event_table *add_event_table(struct tables *tables, const enum built_in *columns)
{
    struct event_table *table = add_table(tables);
    for (enum built_in i = BUILT_IN_TIME; table && tables->form.is_flat && i < BUILT_INS; i++)
        table->built_ins[i] = add_column(table, &specs[i]);
    for (; table && !tables->form.is_flat && *columns; columns++)
        table->built_ins[*columns] = add_column(table, &specs[*columns]);
    return tables->schemas.failed ? NULL : table;
}

static const char *name_of(const struct event_class *class)
{
    return class->name ? class->name : "";
}

static struct event_table *find_table(struct tables *tables, const struct event_class *class)
{
    if (tables->form.is_of_spans || tables->form.is_union || tables->has_turned_to_spans)
        return tables->list.items[tables->form.is_union ? UNION_TABLE : SPAN_TABLE];
    const char *name = name_of(class);
    struct schemas *schemas = &tables->schemas;
    struct event_table *table = table_get(&tables->by_name, name, strlen(name));
    if (table)
        return table;
    if (tables->list.count == FIXED_TABLES + MOST_TABLES)
        schemas->failed = schemas->is_over_limit = true;
    if (schemas->failed || !(table = add_event_table(tables, nested_columns)))
        return NULL;
    table->name = arena_string(&schemas->arena, name, strlen(name));
    schemas->failed |= !table->name || !table_put(&tables->by_name, name, strlen(name), table);
    return schemas->failed ? NULL : table;
}

/* Takes the class's types if there are no values. */
static bool merge_row(struct tables *tables, const struct event_class *class,
                      const struct spur_value *values)
{
    arena_reset(&tables->scratch);
    struct event_table *table = find_table(tables, class);
    const struct spur_type *context = class_join_contexts(class, &tables->scratch);
    if ((tables->schemas.failed |= !table || !context))
        return false;
    struct schema_node *const *nodes = table->built_ins;
    table->schema.root.visits++;
    for (enum built_in i = BUILT_IN_TIMESTAMP; i < BUILT_IN_CONTEXT; i++)
        if (nodes[i])
            nodes[i]->visits += class_has_built_in(class, i);
    const struct spur_type *types[] = {context, class->scopes[SCOPE_PAYLOAD], class->end_fields};
    for (enum built_in i = BUILT_IN_CONTEXT; i < BUILT_INS && nodes[i]; i++) {
        const struct spur_type *type = types[i - BUILT_IN_CONTEXT];
        type = type ? type : &no_members;
        size_t first = i == BUILT_IN_CONTEXT ? 0
                       : i == BUILT_IN_FIELDS
                           ? context->member_count
                           : scope_size(class, SCOPE_PACKET_CONTEXT) + class->first_end_field;
        if (values)
            schema_merge_value(
                &table->schema, nodes[i],
                &(struct spur_value){
                    SPUR_KIND_STRUCT, type->member_count, type, {.items = values + first}});
        else
            schema_merge_type(&table->schema, nodes[i], type);
    }
    return !tables->schemas.failed;
}

static void list_nested_headings(struct event_table *table, struct heading *headings)
{
    for (enum built_in i = BUILT_IN_TIME; i < BUILT_INS; i++) {
        const struct schema_node *node = table->built_ins[i];
        if (node && node->end_column && i < BUILT_IN_CONTEXT)
            headings[table->heading_count++] = (struct heading){node, i, node->title};
        for (node = node && node->end_column ? node->first_child : NULL; node; node = node->next)
            headings[table->heading_count++] = (struct heading){node, i, node->title};
    }
}

static void freeze_table(struct tables *tables, struct event_table *table)
{
    const struct table_form *form = &tables->form;
    bool is_met[BUILT_INS] = {0};
    for (enum built_in i = BUILT_IN_TIME; i < BUILT_INS; i++) {
        struct schema_node *node = table->built_ins[i];
        bool is_fixed = i < BUILT_IN_CONTEXT && (form->is_flat || table->number == SPAN_TABLE);
        if (!node)
            continue;
        is_met[i] = node->visits;
        node->visits += is_fixed;
        node->is_optional |= is_fixed && (form->is_flat || i == BUILT_IN_DURATION);
        /* An event may mark any of its fields as missing, whatever their types, as CTF 1.6 allows.
         */
        for (node = node->first_child; node; node = node->next)
            node->is_optional |= i == BUILT_IN_FIELDS || form->is_flat;
    }
    schema_freeze(&table->schema);
    struct heading *headings = ARENA_ARRAY(&tables->schemas.arena, struct heading,
                                           table->schema.column_count + form->column_count);
    if ((tables->schemas.failed |= !(table->headings = headings)))
        return;
    if (form->is_flat)
        tables->schemas.failed = !flat_list_headings(table, form, is_met, headings, &tables->error);
    else
        list_nested_headings(table, headings);
}

static const void *compile_plan(void *context, const struct event_class *class, struct arena *arena)
{
    struct tables *tables = context;
    struct event_table *table = find_table(tables, class);
    if (table && !table->headings && !tables->is_settled_early && merge_row(tables, class, NULL))
        freeze_table(tables, table);
    return plan_compile_rows(tables, class, tables->schemas.failed ? NULL : table, arena);
}

static void add_list(struct tables *tables, const struct column_spec *columns)
{
    struct event_table *table = add_table(tables);
    for (struct schema_node *node; table && columns->name && (node = add_column(table, columns));
         columns++)
        node->visits++;
    if (tables->schemas.failed)
        return;
    schema_freeze(&table->schema);
    struct heading *headings =
        ARENA_ARRAY(&tables->schemas.arena, struct heading, table->schema.column_count);
    tables->schemas.failed |= !(table->headings = headings);
    for (const struct schema_node *node = table->schema.root.first_child; headings && node;
         node = node->next)
        headings[table->heading_count++] = (struct heading){node, NO_BUILT_IN, node->title};
}

const struct event_table *tables_add_empty(struct tables *tables)
{
    struct event_table *table = add_event_table(tables, nested_columns);
    if (!table)
        return NULL;
    for (enum built_in i = BUILT_IN_TIMESTAMP; i <= BUILT_IN_STREAM; i++)
        table->built_ins[i]->visits++;
    table->name = "empty";
    freeze_table(tables, table);
    return tables->schemas.failed ? NULL : table;
}

bool tables_init(struct tables *tables, size_t class_index_count)
{
    tables->finder.table = tables->tracks;
    tables->is_merged = calloc(class_index_count, sizeof *tables->is_merged);
    if (!class_cache_init(&tables->plans, class_index_count, compile_plan, tables) ||
        !tables->is_merged)
        return false;
    add_list(tables, loss_columns);
    add_event_table(tables, span_columns);
    add_list(tables, tables->form.is_flat ? timed_thread_columns : thread_columns);
    return add_event_table(tables, nested_columns);
}

void tables_free(struct tables *tables)
{
    arena_free(&tables->schemas.arena);
    arena_free(&tables->scratch);
    table_free(&tables->schemas.wide_types);
    table_free(&tables->by_name);
    VECTOR_FREE(&tables->list);
    class_cache_free(&tables->plans);
    decoding_free(&tables->decoding);
    track_finder_free(&tables->finder);
    free(tables->is_merged);
}

bool tables_fail(struct tables *tables, struct spur_error *error)
{
    pthread_mutex_lock(&tables->plans.mutex);
    bool is_over_limit = tables->schemas.is_over_limit;
    *error = tables->error;
    pthread_mutex_unlock(&tables->plans.mutex);
    if (!is_over_limit)
        return !error->code && fail_memory(error);
    return fail(error, SPUR_ELIMIT,
                "%s: %s is limited to %d event names, %d columns for one and %d for all; select "
                "fewer events%s",
                tables->name, tables->form.is_flat ? "a table" : "Parquet output", MOST_TABLES,
                MOST_NODES_A_TABLE, MOST_NODES, tables->form.is_flat ? "" : ", or use --to jsonl");
}

bool tables_want_span(const struct tables *tables, const char *name)
{
    return !tables->form.glob || name_matches(tables->form.glob, name);
}

/* The survey */

static bool type_has_unbounded(const struct spur_type *type)
{
    for (uint32_t i = 0; type && i < type->member_count; i++)
        if (type_has_unbounded(type->members[i].type))
            return true;
    return type && type->is_unbounded;
}

bool class_needs_survey(const struct event_class *class)
{
    bool needs = class->trace->is_formless || type_has_unbounded(class->end_fields);
    for (enum scope scope = 0; scope < SCOPE_COUNT && !needs; scope++)
        needs = type_has_unbounded(class->scopes[scope]);
    return needs;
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
            is_needed = class_needs_survey(trace->classes[j]) ||
                        table_get(&names, name, strlen(name)) ||
                        !table_put(&names, name, strlen(name), trace->classes[j]);
        }
    }
    table_free(&names);
    return is_needed;
}

bool tables_admit(struct tables *tables, const struct event_class *class, struct spur_error *error)
{
    tables->is_settled_early = true;
    if (tables->is_merged[class->index])
        return true;
    tables->is_merged[class->index] = class->index != OWN_CLASS_INDEX;
    return merge_row(tables, class, NULL) || tables_fail(tables, error);
}

/* Without a schema the values are merged. With one, any may show an integer to be wide. */
static bool survey_values(struct tables *tables, const struct event *event,
                          struct spur_error *error)
{
    const struct event_class *class = event->class;
    bool is_decoded = decoding_run_whole(&tables->decoding, event, error);
    if (!is_decoded && (error->code == SPUR_ENOMEM || class->trace->is_formless))
        return error->code != SPUR_ENOMEM;
    const struct spur_value *values = tables->decoding.values;
    if (class->trace->is_formless)
        return merge_row(tables, class, values) || tables_fail(tables, error);
    for (enum scope scope = 0; is_decoded && scope < SCOPE_COUNT; scope++)
        for (uint32_t i = 0; i < scope_size(class, scope); i++)
            schemas_note_wide(&tables->schemas, values++);
    return merge_row(tables, class, NULL) || tables_fail(tables, error);
}

static bool is_wanted_span(const struct tables *tables, const struct event *event)
{
    const struct derivation *derivation = event_derivation(event);
    if (derivation && derivation->fate == FATE_OPEN && derivation->span_name)
        return tables_want_span(tables, derivation->span_name);
    return event->class->duration_end && tables_want_span(tables, name_of(event->class));
}

bool tables_survey(struct tables *tables, const struct slice *slice, struct spur_error *error)
{
    tables->is_settled_early = true;
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        if (tables->is_merged[event->class->index] ||
            (tables->form.is_of_spans && !is_wanted_span(tables, event)))
            continue;
        if (!(class_needs_survey(event->class) ? survey_values(tables, event, error)
                                               : tables_admit(tables, event->class, error)))
            return false;
    }
    return true;
}

bool tables_settle(struct tables *tables, struct spur_error *error)
{
    const struct table_form *form = &tables->form;
    for (size_t i = 0; i < tables->list.count && !tables->schemas.failed; i++) {
        struct event_table *table = tables->list.items[i];
        if (i == SPAN_TABLE    ? form->is_of_spans || !form->is_flat
            : i == UNION_TABLE ? form->is_union
                               : table->schema.root.visits)
            freeze_table(tables, table);
    }
    return !tables->schemas.failed || tables_fail(tables, error);
}
