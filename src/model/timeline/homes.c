#include "model/timeline/homes.h"

#include "model/place.h"

struct thread_key {
    uint64_t trace;
    int64_t thread;
};

static bool note(struct homes *homes, const struct trace *trace, int64_t thread, int64_t process)
{
    struct thread_key key = {(uintptr_t)trace, thread};
    void **slot = table_slot(&homes->processes, &key, sizeof key);
    if (slot && !*slot)
        *slot = (void *)(uintptr_t)process;
    return slot != NULL;
}

static int64_t number_of(const struct homes *homes, const struct event *event, struct place place)
{
    return owner_number(place_value(place, event->packet->context, homes->decoding.values),
                        PROCESS_NOT_TOLD);
}

bool homes_survey(struct homes *homes, const struct event *event)
{
    const struct event_class *class = event->class;
    struct place place = place_of_owner(class, OWNER_PROCESS);
    /* The pass that prints an event reports it if it cannot be decoded. */
    if ((place.in_packet && number_of(homes, event, place) == PROCESS_NOT_TOLD) ||
        !decoding_run_as(&homes->decoding, class, event, NULL))
        return true;
    const struct trace *trace = event->packet->stream->trace;
    int64_t process = number_of(homes, event, place);
    /* A process has the number of its first thread, which may have no events of its own. */
    return process <= 0 ||
           (note(homes, trace, number_of(homes, event, place_of_owner(class, OWNER_THREAD)),
                 process) &&
            note(homes, trace, process, process));
}

void homes_complete(struct homes *homes, struct row_owner *owner)
{
    struct thread_key key = {(uintptr_t)owner->stream->trace, owner->thread};
    int64_t known = (int64_t)(uintptr_t)table_get(&homes->processes, &key, sizeof key);
    if (owner->process == PROCESS_NOT_TOLD)
        owner->process = known ? known : NO_ROW_OWNER;
    /* The number has gone to a thread of another process. Its entry needs no more memory. */
    else if (known && owner->process != known && owner->process > 0)
        (void)table_put(&homes->processes, &key, sizeof key, (void *)(uintptr_t)owner->process);
}

void homes_free(struct homes *homes)
{
    table_free(&homes->processes);
    decoding_free(&homes->decoding);
}
