#include "columns/threads.h"

bool met_threads_start(met_threads *threads, const struct track *track, uint64_t event_number)
{
    while (threads->count <= track->index)
        if (!VECTOR_PUSH(threads, (struct met_thread){0}))
            return false;
    if (!threads->items[track->index].track)
        threads->items[track->index] =
            (struct met_thread){track, event_number, .times = {INT64_MAX, SPUR_NO_TIME}};
    return true;
}

bool met_threads_join(met_threads *all, const met_threads *more)
{
    for (size_t i = 0; i < more->count; i++) {
        const struct met_thread *other = &more->items[i];
        if (!other->track)
            continue;
        if (!met_threads_start(all, other->track, other->first_event))
            return false;
        struct met_thread *thread = &all->items[i];
        thread->first_event = MIN(thread->first_event, other->first_event);
        thread->times.begin_ns = MIN(thread->times.begin_ns, other->times.begin_ns);
        thread->times.end_ns = MAX(thread->times.end_ns, other->times.end_ns);
        if (other->naming_event > thread->naming_event) {
            thread->naming_event = other->naming_event;
            memcpy(thread->told_name, other->told_name, sizeof thread->told_name);
        }
    }
    return true;
}

static int compare_first_events(const void *a, const void *b)
{
    const struct met_thread *left = a, *right = b;
    return COMPARE(left->first_event, right->first_event);
}

void met_threads_sort(met_threads *threads)
{
    size_t count = 0;
    for (size_t i = 0; i < threads->count; i++)
        if (threads->items[i].track)
            threads->items[count++] = threads->items[i];
    threads->count = count;
    VECTOR_SORT(threads, compare_first_events);
}
