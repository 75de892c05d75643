#include "formats/ctf/reader/thread_notes.h"

#include "formats/ctf/instance.h"

struct ranked_note {
    struct thread_note note;
    size_t rank; /* a later one replaces an earlier of the same thread */
};

static int compare_threads(const struct thread_note *a, const struct thread_note *b)
{
    int order = COMPARE(a->process_instance, b->process_instance);
    order = order ? order : COMPARE(a->thread, b->thread);
    return order ? order : COMPARE(a->since_ns, b->since_ns);
}

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_note *a = left, *b = right;
    int order = compare_threads(&a->note, &b->note);
    return order ? order : COMPARE(a->rank, b->rank);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(((const struct ranked_note *)left)->note.thread,
                   ((const struct ranked_note *)right)->note.thread);
}

static bool take_thread(const struct manifest_thread *thread, int64_t shift_ns, struct arena *arena,
                        struct thread_note *note)
{
    *note = (struct thread_note){instance_from_stored(thread->process_instance), thread->thread_id,
                                 .is_new_thread = true,
                                 .name = arena_string(arena, thread->name, strlen(thread->name))};
    if (!thread->since_ns || __builtin_add_overflow(thread->since_ns, shift_ns, &note->since_ns))
        note->since_ns = INT64_MIN;
    return note->name;
}

bool thread_notes_add(struct trace *trace, const struct manifest *manifest, int64_t shift_ns,
                      struct arena *arena)
{
    if (!manifest->thread_count)
        return true;
    size_t old_count = trace->thread_note_count, count = old_count + manifest->thread_count;
    struct ranked_note *all = calloc(count, sizeof *all);
    struct thread_note *notes = ARENA_ARRAY(arena, struct thread_note, count);
    bool is_taken = all && notes;
    for (size_t i = 0; is_taken && i < old_count; i++)
        all[i] = (struct ranked_note){trace->thread_notes[i], i};
    for (size_t i = old_count; is_taken && i < count; i++) {
        all[i].rank = i;
        is_taken = take_thread(&manifest->threads[i - old_count], shift_ns, arena, &all[i].note);
    }
    if (is_taken) {
        qsort(all, count, sizeof *all, compare_ranked);
        trace->thread_notes = notes;
        for (size_t i = 0; i < count; i++)
            if (i + 1 == count || compare_threads(&all[i].note, &all[i + 1].note) != 0)
                *notes++ = all[i].note;
        trace->thread_note_count = (size_t)(notes - trace->thread_notes);
        qsort(all, count, sizeof *all, compare_numbers);
        for (size_t i = 1; i < count; i++)
            trace->reuses_thread_numbers |=
                all[i].note.thread == all[i - 1].note.thread &&
                all[i].note.process_instance != all[i - 1].note.process_instance;
    }
    free(all);
    return is_taken;
}
