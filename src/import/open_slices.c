#include "import/open_slices.h"

enum {
    DEEPEST_SEARCH = 1024
};

static ALWAYS_INLINE enum nearness nearness_of(const struct import *import, const char *end,
                                               const struct open_slice *begin)
{
    const struct imported_thread *threads = import->threads.items;
    uint32_t first = head_of(begin->record)->thread, last = head_of(end)->thread;
    return first == last || !mark_of(end)->is_shared         ? SAME_THREAD
           : threads[first].process == threads[last].process ? SAME_PROCESS
                                                             : OTHER_PROCESS;
}

struct open_slice *open_slices_find(const struct import *import, struct open_slice *slice,
                                    const char *end)
{
    const struct slice_mark *mark = mark_of(end);
    struct open_slice *best = NULL;
    enum nearness nearest = OTHER_PROCESS;
    for (int depth = 0; slice && depth < DEEPEST_SEARCH; slice = slice->below, depth++) {
        bool is_tie = best && mark->partner && mark->partner != number_of(best) &&
                      head_of(slice->record)->time_ns == head_of(best->record)->time_ns;
        if (nearest == SAME_THREAD && !is_tie)
            break;
        if (!suits(mark, mark_of(slice->record)))
            continue;
        enum nearness nearness = nearness_of(import, end, slice);
        if (!best || nearness > nearest ||
            (is_tie && nearness == nearest && mark->partner == number_of(slice))) {
            best = slice;
            nearest = nearness;
        }
    }
    return best;
}

/* Whether the end could mean another thread's begin instead, with other durations as a result. */
static bool is_rival(const struct slice_mark *end, const struct open_slice *other,
                     const struct open_slice *begin)
{
    const struct packed_head *own = head_of(begin->record), *theirs = head_of(other->record);
    return theirs->thread != own->thread && suits(end, mark_of(other->record)) &&
           (theirs->time_ns != own->time_ns ||
            mark_of(other->record)->name != mark_of(begin->record)->name);
}

bool open_slices_have_rival(const struct slice_mark *end, const struct open_slice *begin)
{
    const struct open_slice *other = begin->below;
    for (int depth = 1; other && depth < DEEPEST_SEARCH; other = other->below, depth++)
        if (is_rival(end, other, begin))
            return true;
    return false;
}

void open_slices_weigh_choice(struct import *import, struct open_slice *other, const char *end,
                              const struct open_slice *begin)
{
    enum nearness chosen = nearness_of(import, end, begin);
    int64_t time_ns = head_of(end)->time_ns;
    import->slices.guessed_count += chosen < begin->needed_nearness && time_ns != begin->passed_ns;
    bool is_later = true;
    for (int depth = 0; other && depth < DEEPEST_SEARCH; other = other->below, depth++) {
        if (!(is_later &= other != begin) && chosen == SAME_THREAD)
            break;
        enum nearness nearness = nearness_of(import, end, other);
        if ((!is_later && nearness != chosen) || !is_rival(mark_of(end), other, begin))
            continue;
        if (other->needed_nearness == OTHER_PROCESS)
            other->passed_ns = time_ns;
        other->needed_nearness = (uint8_t)MAX((unsigned)other->needed_nearness, nearness + 1U);
        other->needs_end |= nearness == chosen;
    }
}
