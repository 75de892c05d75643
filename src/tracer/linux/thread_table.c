#include "tracer/linux/thread_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static uint64_t number_of(const void *thread)
{
    const struct thread_sighting *seen = thread;
    return (uint64_t)seen->process_instance << 32 | seen->thread_id;
}

static int compare_numbers(const void *a, const void *b)
{
    return (number_of(a) > number_of(b)) - (number_of(a) < number_of(b));
}

static struct known_thread *find_latest(const struct thread_table *table,
                                        const struct thread_sighting *like)
{
    struct known_thread **node = tfind(like, &table->latest_by_number, compare_numbers);
    return node ? *node : NULL;
}

static void add_thread(struct thread_table *table, const struct thread_sighting *sighting)
{
    if (!table->threads && !(table->threads = calloc(MOST_KNOWN_THREADS, sizeof *table->threads)))
        return;
    struct known_thread *thread = &table->threads[table->added_count++ % MOST_KNOWN_THREADS];
    if (find_latest(table, &thread->seen) == thread)
        tdelete(thread, &table->latest_by_number, compare_numbers);
    table->unwritten_count += !thread->is_unwritten;
    *thread = (struct known_thread){*sighting, true};
    struct known_thread **node = tsearch(thread, &table->latest_by_number, compare_numbers);
    if (node && (*node)->seen.since_ns <= sighting->since_ns)
        *node = thread;
}

static void rename_thread(struct thread_table *table, struct known_thread *thread, const char *name)
{
    if (strcmp(thread->seen.name, name) == 0)
        return;
    memcpy(thread->seen.name, name, THREAD_NAME_BYTES);
    table->unwritten_count += !thread->is_unwritten;
    thread->is_unwritten = true;
}

void spur_thread_table_restore(struct thread_table *table, const struct thread_sighting *written)
{
    struct known_thread *thread = find_latest(table, written);
    if (thread && thread->seen.since_ns == written->since_ns)
        rename_thread(table, thread, written->name);
    else
        add_thread(table, written);
}

void spur_thread_table_add(struct thread_table *table, const struct thread_sighting *sighting)
{
    struct known_thread *thread = find_latest(table, sighting);
    bool is_first_event =
        thread && sighting->since_ns && thread->seen.kind != SIGHTING_FROM_OUTSIDE;
    if (is_first_event && sighting->since_ns == thread->seen.since_ns)
        thread->seen.copies |= sighting->copies;
    /* Each copy of the tracer in a process sees a first event. */
    if (is_first_event && thread->seen.kind != SIGHTING_AT_EXIT && thread->seen.copies &&
        sighting->copies & ~thread->seen.copies) {
        thread->seen.copies |= sighting->copies;
        return;
    }
    if (!thread || (is_first_event && sighting->since_ns > thread->seen.since_ns)) {
        add_thread(table, sighting);
        return;
    }
    /* A recovery meets first events twice. After an exit, /proc shows the number's next thread. */
    if (is_first_event ||
        (thread->seen.kind == SIGHTING_AT_EXIT && sighting->kind == SIGHTING_FROM_OUTSIDE))
        return;
    if (sighting->kind > thread->seen.kind)
        thread->seen.kind = sighting->kind;
    thread->seen.copies |= sighting->copies;
    rename_thread(table, thread, sighting->name);
}

bool spur_thread_table_take_log(struct thread_table *table, const struct thread_log *log)
{
    uint32_t count = log->count, capacity = thread_log_capacity(log);
    bool has_newcomer = false;
    if (count - table->first_untaken > capacity)
        table->first_untaken = count - capacity;
    for (uint32_t number = table->first_untaken; number != count; number++) {
        uint32_t *taken = &table->taken[number % THREAD_LOG_NOTES];
        struct thread_sighting note;
        if (*taken != number + 1 && spur_thread_log_read(log, number, &note)) {
            *taken = number + 1;
            has_newcomer |= note.kind == SIGHTING_AT_EVENT;
            spur_thread_table_add(table, &note);
        }
        table->first_untaken += number == table->first_untaken && *taken == number + 1;
    }
    return has_newcomer;
}

struct known_thread *spur_thread_table_get(const struct thread_table *table, uint32_t age)
{
    return age < table->added_count && age < MOST_KNOWN_THREADS
               ? &table->threads[(table->added_count - 1 - age) % MOST_KNOWN_THREADS]
               : NULL;
}

static void keep(void *thread)
{
    (void)thread;
}

void spur_thread_table_free(struct thread_table *table)
{
    tdestroy(table->latest_by_number, keep);
    free(table->threads);
    *table = (struct thread_table){0};
}
