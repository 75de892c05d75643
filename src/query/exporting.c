#include "query/exporting.h"

#include "query/prefetch.h"
#include "query/spans/folding.h"

static bool pass_over(void *context, unsigned worker, const struct event *events, size_t count,
                      struct notices *faults)
{
    (void)context, (void)worker, (void)events, (void)count, (void)faults;
    return true;
}

/* Whether some of its events tell a thread's process, and the kernel's do not. */
static bool tells_processes_late(const struct trace *trace)
{
    for (size_t i = 0; trace->has_switches && !trace->classes_to_come && i < trace->class_count;
         i++)
        if (place_of_owner(trace->classes[i], OWNER_PROCESS).type)
            return true;
    return trace->kernel != NULL;
}

bool export_find_processes(const struct selection *selection, unsigned threads,
                           struct spur_error *error)
{
    const trace_list *traces = &selection->inputs->traces;
    bool is_needed = false;
    for (size_t i = 0; i < traces->count; i++)
        is_needed |= tells_processes_late(traces->items[i]);
    if (!is_needed)
        return true;
    struct notices repeated = {0};
    selection_expect_pass(selection);
    bool sound = tally_events(selection, threads, &(struct visitor){pass_over, NULL},
                              &(struct tally){0}, &repeated);
    notices_free(&repeated);
    return sound || fail_memory(error);
}

bool export_survey(const struct selection *selection, unsigned threads, struct exporter *exporter,
                   struct spur_error *error)
{
    selection_expect_pass(selection);
    struct prefetch *prefetch = prefetch_open(selection, threads);
    enum scan_status status = prefetch ? SCAN_BATCH : SCAN_FAILED;
    const struct slice *slice;
    bool sound = true;
    while (sound && status == SCAN_BATCH &&
           (status = prefetch_next(prefetch, &slice)) == SCAN_BATCH)
        sound = exporter->survey(exporter, slice, error);
    prefetch_close(prefetch);
    return sound && (status == SCAN_END || fail_memory(error));
}

static bool write_edge(const struct print_job *job,
                       bool (*make)(struct exporter *, struct buffer *, struct spur_error *),
                       struct spur_error *error)
{
    struct buffer text = {0};
    bool written =
        !make || (make(job->exporter, &text, error) && (!text.failed || fail_memory(error)) &&
                  job->write(job->context, text.data, text.size, error));
    buffer_free(&text);
    return written;
}

static void drop_notice(void *context, const struct notice *notice)
{
    (void)context, (void)notice;
}

/* The pass over the records has reported the notices. */
static bool print_spans(struct print_job job, struct exporter *exporter, struct spur_error *error)
{
    job.on_notice = drop_notice;
    job.exporter = exporter;
    exporter->turn_to_spans(exporter);
    return print_events(&job, error);
}

bool export_events(const struct print_job *job, const struct export_format *format,
                   bool asks_for_spans, const char *name, const char *directory,
                   struct spur_error *error)
{
    const struct inputs *inputs = job->selection->inputs;
    struct folding *folding = job->selection->folding;
    bool has_pass_for_spans =
        format->keeps_records && !asks_for_spans && selection_derives_events(job->selection);
    struct selection first = *job->selection;
    if (has_pass_for_spans) {
        selection_expect_pass(job->selection);
        first.keeps_records = true;
        /* Only a filter can have a use for the threads of the records. */
        if (!first.filter || !folding->classes.rules.tells_threads)
            first.folding = NULL;
    }
    struct notices warnings = {0};
    const struct export_request request = {.name = name,
                                           .directory = directory,
                                           .options = job->options,
                                           .traces = inputs->traces.items,
                                           .trace_count = inputs->traces.count,
                                           .class_index_count = inputs->class_index_count,
                                           .threads = job->threads,
                                           .tracks = folding ? &folding->tracks : NULL,
                                           .has_derived_events = selection_derives_events(&first),
                                           .has_pass_for_spans = has_pass_for_spans,
                                           .warnings = &warnings};
    struct print_job export = *job;
    export.selection = &first;
    struct exporter *exporter = export.exporter = format->open(&request);
    if (!exporter)
        return fail_memory(error);
    bool written =
        (!format->shows_threads || export_find_processes(job->selection, job->threads, error)) &&
        (!exporter->survey || export_survey(&first, job->threads, exporter, error)) &&
        write_edge(&export, exporter->start, error) && print_events(&export, error) &&
        (!has_pass_for_spans || print_spans(*job, exporter, error)) &&
        write_edge(&export, exporter->finish, error);
    exporter->close(exporter);
    for (size_t i = 0; i < warnings.list.count && written; i++)
        job->on_notice(job->context, &warnings.list.items[i]);
    notices_free(&warnings);
    return written;
}
