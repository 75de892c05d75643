#include "query/exporting.h"

#include "query/prefetch.h"
#include "query/spans/folding.h"

static const char *name_span(const void *rules, const struct event_class *class,
                             struct arena *arena)
{
    struct meaning meaning = meaning_of(class);
    struct span_role roles[MOST_ROLES];
    int count = span_roles_find(rules, class, &meaning, arena, roles);
    return count > 0 && roles[count - 1].side == SIDE_BEGIN ? roles[count - 1].name : NULL;
}

/* The notices are left to the pass that prints. */
static bool survey(const struct print_job *job, struct spur_error *error)
{
    selection_expect_pass(job->selection);
    struct prefetch *prefetch = prefetch_open(job->selection, job->threads);
    enum scan_status status = prefetch ? SCAN_BATCH : SCAN_FAILED;
    const struct slice *slice;
    bool sound = true;
    while (sound && status == SCAN_BATCH &&
           (status = prefetch_next(prefetch, &slice)) == SCAN_BATCH)
        sound = job->exporter->survey(job->exporter, slice, error);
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

bool export_events(const struct print_job *job, const struct export_format *format,
                   const char *name, const char *directory, struct spur_error *error)
{
    const struct inputs *inputs = job->selection->inputs;
    const struct folding *folding = job->selection->folding;
    struct notices warnings = {0};
    const struct export_request request = {.name = name,
                                           .directory = directory,
                                           .options = job->options,
                                           .traces = inputs->traces.items,
                                           .trace_count = inputs->traces.count,
                                           .class_index_count = inputs->class_index_count,
                                           .threads = job->threads,
                                           .name_span = folding ? name_span : NULL,
                                           .spans = folding ? &folding->classes.rules : NULL,
                                           .warnings = &warnings};
    struct print_job export = *job;
    struct exporter *exporter = export.exporter = format->open(&request);
    if (!exporter)
        return fail_memory(error);
    bool written = (!exporter->survey || survey(&export, error)) &&
                   write_edge(&export, exporter->start, error) && print_events(&export, error) &&
                   write_edge(&export, exporter->finish, error);
    exporter->close(exporter);
    for (size_t i = 0; i < warnings.list.count && written; i++)
        job->on_notice(job->context, &warnings.list.items[i]);
    notices_free(&warnings);
    return written;
}
