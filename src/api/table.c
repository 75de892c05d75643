/* Opening tables, and reading those that are kept in memory. */
#include "api/table.h"

#include "api/sized.h"
#include "columns/flat.h"
#include "model/name_pattern.h"
#include "query/exporting.h"
#include "query/spans/folding.h"

static void close_source(struct table_source *source)
{
    if (!source)
        return;
    tables_free(&source->tables);
    track_table_free(&source->own_tracks);
    spur_reader_close(source->reader);
    free(source);
}

static struct spur_table *new_table(const struct event_table *columns)
{
    struct spur_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->user_count = 1;
    if ((table->schema = arrow_describe(columns, &table->arena)))
        return table;
    spur_table_close(table);
    return NULL;
}

void spur_table_close(struct spur_table *table)
{
    if (!table || --table->user_count)
        return;
    close_source(table->source);
    for (size_t i = 0; i < table->batches.count; i++)
        arrow_release(table->batches.items[i]);
    VECTOR_FREE(&table->batches);
    arena_free(&table->arena);
    free(table);
}

/* The query */

static bool shape_query(struct spur_reader *reader, const struct spur_table_options *options,
                        struct spur_error *error)
{
    struct query *query = &reader->query;
    reader->options.flags |= options->kind == SPUR_TABLE_LOSSES ? 0 : SPUR_READER_OWNERS;
    query->folds |= options->kind == SPUR_TABLE_SPANS;
    query->span_rules.tells_fates = options->kind == SPUR_TABLE_SPANS;
    query->span_rules.tells_threads |= options->kind == SPUR_TABLE_THREADS;
    for (size_t i = 0; i < options->column_count; i++) {
        const char *column = options->columns[i];
        query->span_rules.tells_threads |=
            strcmp(column, "thread_name") == 0 || strcmp(column, "event.thread_name") == 0;
        if (strncmp(column, END_FIELD_PREFIX, strlen(END_FIELD_PREFIX)) == 0 &&
            !query_parse(query, column, "columns", error))
            return false;
    }
    return true;
}

static bool has_name(void *glob, const struct event_class *class)
{
    return glob && name_matches(glob, class->name);
}

/* An open span has its begin's name, so spans are chosen by their rows. */
static bool narrow_selection(struct table_source *source, const char *name)
{
    struct spur_reader *reader = source->reader;
    struct notices notices = {0};
    if (name)
        selection_check_pattern(&reader->selection, name, &notices);
    reader_deliver_all(reader, &notices);
    bool wants_none = source->kind == SPUR_TABLE_LOSSES && !reader->query.has_limit;
    return (!wants_none && (!name || source->kind == SPUR_TABLE_SPANS)) ||
           selection_judge_classes(&reader->selection, has_name, wants_none ? NULL : (void *)name);
}

/* The columns */

static bool admit(struct table_source *source, const struct event_class *class, bool *needs_survey,
                  struct spur_error *error)
{
    struct tables *tables = &source->tables;
    if (!selection_wants_class(&source->reader->selection, class) ||
        (tables->form.is_of_spans &&
         (!class->duration_end || !tables_want_span(tables, class->name))))
        return true;
    *needs_survey |= class_needs_survey(class);
    return class_needs_survey(class) || tables_admit(tables, class, error);
}

/* From what the traces declare, so that the columns do not depend on which events pass a filter. */
static bool admit_declared(struct table_source *source, bool *needs_survey,
                           struct spur_error *error)
{
    const trace_list *traces = &source->reader->inputs.traces;
    struct folding *folding = source->reader->selection.folding;
    for (size_t i = 0; i < traces->count; i++) {
        const struct trace *trace = traces->items[i];
        *needs_survey |= trace->is_formless || trace->classes_to_come;
        for (size_t j = 0; !trace->classes_to_come && j < trace->class_count; j++) {
            const struct span_class *span =
                folding ? span_class_of(&folding->classes, trace->classes[j], NULL) : NULL;
            if (folding && !span)
                return fail_memory(error);
            for (size_t k = 0; span && k < span->role_count; k++) {
                const struct class_role *role = &span->roles[k];
                *needs_survey |= role->is_numbered;
                if (role->folded && !admit(source, role->folded, needs_survey, error))
                    return false;
            }
            if (!admit(source, trace->classes[j], needs_survey, error))
                return false;
        }
    }
    return true;
}

static bool survey_slice(struct exporter *exporter, const struct slice *slice,
                         struct spur_error *error)
{
    return tables_survey(((struct grouping *)exporter)->listing.tables, slice, error);
}

static bool survey(struct table_source *source, struct spur_error *error)
{
    struct spur_reader *reader = source->reader;
    struct grouping surveyor = {.exporter.survey = survey_slice, .listing.tables = &source->tables};
    return export_survey(&reader->selection, reader->threads, &surveyor.exporter, error);
}

/* With no schema, the names are known only now. */
static bool check_late_names(struct table_source *source, const char *name)
{
    struct spur_reader *reader = source->reader;
    struct notices notices = {0};
    struct selection named = reader->selection;
    named.patterns.items = &name;
    named.patterns.count = name != NULL;
    selection_check_late_patterns(&named, &notices);
    reader_deliver_all(reader, &notices);
    return reader_check_names(reader);
}

static bool find_columns(struct table_source *source, const struct spur_table_options *options,
                         const char *name, bool is_by_name, struct spur_error *error)
{
    struct spur_reader *reader = source->reader;
    struct inputs *inputs = &reader->inputs;
    struct tables *tables = &source->tables;
    bool is_of_events = source->kind == SPUR_TABLE_EVENTS, needs_survey = false;
    tables->name = inputs->traces.items[0]->path;
    tables->tracks =
        reader->selection.folding ? &reader->selection.folding->tracks : &source->own_tracks;
    tables->form = (struct table_form){
        .is_flat = true,
        .is_union = is_of_events && !is_by_name,
        .is_of_spans = !is_of_events,
        .glob = name,
        .shows_names = !is_by_name && (!name || strpbrk(name, "*?[")),
        .shows_fields = is_of_events || name,
        .columns = options->columns,
        .column_count = source->kind <= SPUR_TABLE_SPANS ? options->column_count : 0};
    if (!tables_init(tables, inputs->class_index_count))
        return fail_memory(error);
    if (is_by_name)
        needs_survey = tables_need_survey(&(struct export_request){
            .traces = inputs->traces.items,
            .trace_count = inputs->traces.count,
            .has_derived_events = selection_derives_events(&reader->selection)});
    else if ((tables->form.shows_fields || tables->form.column_count) &&
             !admit_declared(source, &needs_survey, error))
        return false;
    return (!needs_survey ||
            (survey(source, error) && (check_late_names(source, name) || fail_memory(error)))) &&
           tables_settle(tables, error) &&
           (source->kind <= SPUR_TABLE_SPANS ||
            flat_choose_headings(
                tables->list.items[source->kind == SPUR_TABLE_THREADS ? THREAD_TABLE : LOSS_TABLE],
                options->columns, options->column_count, error));
}

static bool open_source(struct table_source *source, const char *const *paths, size_t path_count,
                        const struct spur_table_options *options, bool is_by_name,
                        struct spur_error *error)
{
    struct spur_reader *reader = source->reader;
    if (options->kind > SPUR_TABLE_LOSSES)
        return fail(error, SPUR_EUNSUPPORTED, "the kind of table is newer than this library");
    if (options->column_count && !options->columns)
        return fail(error, SPUR_EUSAGE, "columns must have as many items as their count");
    if (options->name && options->kind > SPUR_TABLE_SPANS)
        return fail(error, SPUR_EUSAGE, "only a table of events or spans takes a name");
    source->kind = (enum spur_table_kind)options->kind;
    const char *name = options->name ? arena_printf(&reader->arena, "%s", options->name) : NULL;
    if (options->name && !name)
        return fail_memory(error);
    return shape_query(reader, options, error) && reader_select(reader, paths, path_count, error) &&
           (narrow_selection(source, name) || fail_memory(error)) &&
           find_columns(source, options, name, is_by_name, error);
}

static struct table_source *new_source(const struct spur_reader_options *selection,
                                       struct spur_error *error)
{
    struct table_source *source = calloc(1, sizeof *source);
    if (source ? (source->reader = reader_new(selection, error)) != NULL : fail_memory(error))
        return source;
    free(source);
    return NULL;
}

/* Tables in memory */

struct keeping {
    struct table_pass pass;
    struct notices notices;
};

static bool keep_batch(struct table_pass *pass, struct table_output *output,
                       struct arrow_batch *batch, struct spur_error *error)
{
    (void)pass;
    struct spur_table *table = output->own = output->own ? output->own : new_table(output->table);
    return (table && VECTOR_PUSH(&table->batches, batch)) || fail_memory(error);
}

/* Callbacks are for the caller's thread, so the notices wait. */
static void keep_notice(void *context, const struct notice *notice)
{
    struct keeping *keeping = context;
    if (!notice->was_reported)
        notices_add(&keeping->notices, notice);
}

/* Each output's `own` gets its table. */
static bool read_whole(struct keeping *keeping, struct table_source *source,
                       struct spur_error *error)
{
    struct spur_reader *reader = source->reader;
    keeping->pass.take = keep_batch;
    keeping->pass.on_notice = keep_notice;
    bool sound = table_pass_run(&keeping->pass, source, error) &&
                 (!keeping->notices.failed || fail_memory(error));
    reader_deliver_all(reader, &keeping->notices);
    if (sound && reader->opening_fault.code && reader_fails_at_damage(reader))
        return fail(error, reader->opening_fault.code, "%s", reader->opening_fault.message);
    return sound;
}

static void end_keeping(struct keeping *keeping)
{
    for (size_t i = 0; i < keeping->pass.grouping.outputs.count; i++)
        spur_table_close(keeping->pass.grouping.outputs.items[i]->own);
    grouping_free(&keeping->pass.grouping);
}

static struct spur_table *read_threads(struct table_source *source, struct spur_error *error)
{
    struct keeping keeping = {0};
    struct spur_table *table = NULL;
    if (read_whole(&keeping, source, error) && keeping.pass.grouping.outputs.count)
        (table = keeping.pass.grouping.outputs.items[0]->own)->user_count++;
    else if (!error->code && !(table = new_table(source->tables.list.items[THREAD_TABLE])))
        (void)fail_memory(error);
    end_keeping(&keeping);
    return table;
}

struct spur_table *spur_table_open(const char *const *paths, size_t path_count,
                                   const struct spur_reader_options *selection,
                                   const struct spur_table_options *options,
                                   struct spur_error *error)
{
    static const size_t numbers[] = {[SPUR_TABLE_EVENTS] = UNION_TABLE,
                                     [SPUR_TABLE_SPANS] = SPAN_TABLE,
                                     [SPUR_TABLE_LOSSES] = LOSS_TABLE};
    struct spur_table_options own = {0};
    struct spur_error fault = {0};
    struct table_source *source = sized_take(&own, sizeof own, options, "spur_table_options", error)
                                      ? new_source(selection, error)
                                      : NULL;
    if (!source)
        return NULL;
    struct stopping stopping = reader_stopping(source->reader);
    struct spur_table *table = NULL;
    stopping_begin(&stopping);
    if (open_source(source, paths, path_count, &own, false, &fault)) {
        fault.code = 0;
        if (source->kind == SPUR_TABLE_THREADS) {
            table = read_threads(source, &fault);
        } else if ((table = new_table(source->tables.list.items[numbers[source->kind]])) ||
                   fail_memory(&fault)) {
            table->source = source;
            source = NULL;
        }
    }
    close_source(source);
    if (stopping_end(&stopping, &fault) && table)
        return table;
    spur_table_close(table);
    error_set(error, fault.code, "%s", fault.message);
    return NULL;
}

int spur_table_read_all(const char *const *paths, size_t path_count,
                        const struct spur_reader_options *selection,
                        void (*take)(const char *name, struct spur_table *table, void *user),
                        struct spur_error *error)
{
    struct spur_error fault = {0};
    struct table_source *source = new_source(selection, &fault);
    struct keeping keeping = {0};
    bool sound = source;
    if (sound) {
        struct stopping stopping = reader_stopping(source->reader);
        stopping_begin(&stopping);
        sound =
            open_source(source, paths, path_count, &(struct spur_table_options){0}, true, &fault) &&
            read_whole(&keeping, source, &fault);
        sound &= stopping_end(&stopping, &fault);
    }
    for (size_t i = 0; sound && i < keeping.pass.grouping.outputs.count; i++) {
        struct table_output *output = keeping.pass.grouping.outputs.items[i];
        take(output->table->name, output->own, source->reader->options.user);
        output->own = NULL;
    }
    end_keeping(&keeping);
    close_source(source);
    if (!sound)
        error_set(error, fault.code, "%s", fault.message);
    return sound ? 0 : fault.code;
}
