/* One reading of a table's rows. */
#include "api/table.h"
#include "query/printing.h"
#include "query/schedule/usage.h"

typedef VECTOR(struct thread_times) times_by_track;

static bool meet(struct grouping *grouping, struct table_output *output)
{
    (void)grouping, (void)output;
    return true;
}

static bool encode(struct grouping *grouping, struct group *group, unsigned worker)
{
    struct table_pass *pass = (struct table_pass *)grouping;
    arrow_release(pass->encoded[worker]);
    return (pass->encoded[worker] = arrow_encode(group, &pass->memories[worker]));
}

static bool deliver(struct grouping *grouping, const struct group *group, unsigned worker,
                    struct spur_error *error)
{
    struct table_pass *pass = (struct table_pass *)grouping;
    bool is_taken = pass->take(pass, group->output, pass->encoded[worker], error);
    pass->encoded[worker] = is_taken ? NULL : pass->encoded[worker];
    return is_taken;
}

/* Its losses come again with the threads' events, so only its warnings are passed on. */
static bool time_threads(struct table_pass *pass, const struct selection *selection,
                         unsigned threads, times_by_track *times, struct spur_error *error)
{
    struct usage usage = {0};
    struct notices notices = {0};
    bool sound = usage_gather(selection, threads, &usage, &notices, error);
    for (size_t i = 0; sound && i < usage.threads.count; i++) {
        const struct usage_row *row = &usage.threads.items[i];
        const uint64_t *ns = row->times_ns;
        while (sound && times->count <= row->track)
            sound = VECTOR_PUSH(times, (struct thread_times){0}) || fail_memory(error);
        if (sound)
            times->items[row->track] =
                (struct thread_times){true,
                                      row->process,
                                      {ns[THREAD_RUNNING], ns[THREAD_RUNNABLE], ns[THREAD_BLOCKED],
                                       ns[THREAD_UNKNOWN], row->switch_count}};
    }
    for (size_t i = 0; i < notices.list.count; i++)
        if (!notice_is_gap(&notices.list.items[i]))
            pass->on_notice(pass, &notices.list.items[i]);
    notices_free(&notices);
    usage_free(&usage);
    return sound;
}

bool table_pass_run(struct table_pass *pass, struct table_source *source, struct spur_error *error)
{
    static const struct group_sink sink = {meet, encode, deliver};
    const struct spur_reader *reader = source->reader;
    enum spur_table_kind kind = source->kind;
    struct selection selection = reader->selection;
    times_by_track times = {0};
    selection.watch = &pass->watch;
    grouping_init(&pass->grouping,
                  (struct listing){&source->tables, kind == SPUR_TABLE_EVENTS,
                                   kind == SPUR_TABLE_SPANS, kind == SPUR_TABLE_THREADS,
                                   .has_losses = kind == SPUR_TABLE_LOSSES},
                  &sink);
    struct print_job job = {&selection, .threads = reader->threads, .on_notice = pass->on_notice,
                            .context = pass, .exporter = &pass->grouping.exporter};
    bool sound = (kind != SPUR_TABLE_THREADS || !inputs_have_scheduler(&reader->inputs) ||
                  time_threads(pass, &selection, reader->threads, &times, error)) &&
                 print_events(&job, error) &&
                 grouping_finish(&pass->grouping, times.items, times.count, reader->threads, error);
    for (size_t i = 0; i < MOST_THREADS; i++) {
        arrow_release(pass->encoded[i]);
        arrow_memory_free(&pass->memories[i]);
    }
    VECTOR_FREE(&times);
    return sound;
}
