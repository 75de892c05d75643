#include "import/slices.h"

#include "model/place.h"

enum {
    MOST_OPEN_BYTES = 48 << 20,
    DEEPEST_SEARCH = 1024,
    USUAL_RECORD_BYTES = 128,
    MOST_EMPTY_TRACKS = 4096,
};

/* One of a track's stack. */
struct open_slice {
    struct open_slice *below;
    uint64_t order;
    uint64_t gap_ends; /* before it */
    uint32_t record_bytes;
    /* Where marks pair as they come, one that is closed stays, since later ones may lie in it. */
    bool is_closed;
    int64_t reached_ns; /* no later mark may be earlier */
    int64_t limit_ns;   /* its end, or else that of the nearest closed one below */
    char record[];      /* a mark, and then its event */
};

static const struct slice_mark *mark_of(const char *record)
{
    return (const struct slice_mark *)record;
}

static const struct packed_head *head_of(const char *record)
{
    return (const struct packed_head *)(record + sizeof(struct slice_mark));
}

/* Storing */

/* As a span's record that can pair with no other. */
static bool add_alone(struct import *import, bool is_end, bool is_doubtful, uint64_t order)
{
    struct draft *draft = &import->draft;
    bool has_name = draft->name.size;
    float_words_settle(import->float_words, draft->name, &draft->fields);
    const char *name = arena_printf(&draft->arena, "%.*s%s_%s", (int)draft->name.size,
                                    has_name ? draft->name.text : "", has_name ? "" : "span",
                                    phase_name(is_end ? PHASE_END : PHASE_BEGIN));
    if (!name)
        return fail_memory(&import->error);
    draft->name = text_of(name);
    draft->duration_ns = 0;
    draft->flags = (draft->flags & ~(unsigned)HAS_DURATION) | (is_end ? IS_END : IS_BEGIN);
    if (is_doubtful)
        draft_add_number(&draft->context, TEXT(SPAN_DOUBT_CONTEXT), TAG_U32, !is_end);
    else
        draft_add_number(&draft->context, TEXT(SPAN_ID_CONTEXT), TAG_U32, (uint32_t)order);
    return import_add_ranked(import, rank_of_duration(is_end ? 0 : UINT64_MAX), order);
}

bool slices_add_unended(struct import *import)
{
    return add_alone(import, false, false, import->order++);
}

/* An end that has no name may be given its begin's. */
static bool leave_alone(struct import *import, const char *record, uint64_t order,
                        const char *doubtful_begin)
{
    struct class_key key = import_key_of(import, head_of(record));
    draft_load(&import->draft, head_of(record), &key, NULL);
    if (doubtful_begin)
        import->draft.name = text_of(import_key_of(import, head_of(doubtful_begin)).name);
    return add_alone(import, mark_of(record)->kind == SLICE_END, doubtful_begin, order);
}

/* One of no length is over before any that begins at its time, unless that one holds it. */
static uint64_t rank_of(const struct open_slice *begin, uint64_t duration_ns)
{
    bool is_first = !duration_ns && (!begin->below || head_of(begin->below->record)->time_ns !=
                                                          head_of(begin->record)->time_ns);
    return rank_of_duration(is_first ? UINT64_MAX : duration_ns);
}

/* For an end that adds nothing. */
static ALWAYS_INLINE bool add_begin(struct import *import, const struct open_slice *begin,
                                    int64_t end_ns)
{
    const struct packed_head *head = head_of(begin->record);
    uint64_t duration_ns = (uint64_t)end_ns - (uint64_t)head->time_ns;
    struct packed_head *copy = sorter_add(
        &import->events,
        (struct sort_key){0, head->size, head->time_ns, rank_of(begin, duration_ns), begin->order},
        &import->error);
    if (copy)
        ((struct packed_head *)memcpy(copy, head, head->size))->duration_ns = duration_ns;
    return copy;
}

static bool is_doubtful(const struct slices *slices, const struct open_slice *begin,
                        const struct slice_mark *last)
{
    const struct slice_mark *first = mark_of(begin->record);
    return (first->writer == last->writer ? first->gaps != last->gaps
                                          : first->gaps || last->gaps) ||
           (first->writer == TIMED_WRITER && slices->gap_begins > begin->gap_ends);
}

static bool add_pair(struct import *import, const struct open_slice *begin, const char *end,
                     uint64_t end_order)
{
    /* Where a file's order is not that of time, a missing mark may belong anywhere. */
    if (is_doubtful(&import->slices, begin, mark_of(end)) ||
        (import->is_damaged && end_order < begin->order))
        return leave_alone(import, begin->record, begin->order, begin->record) &&
               leave_alone(import, end, end_order, begin->record);
    struct class_key of_end = class_key_of(packed_key(head_of(end)));
    bool adds = of_end.flags & HAS_MESSAGE;
    for (const char *at = of_end.members; at < of_end.end; at += strlen(at + 1) + 2)
        adds |= *at & IS_FIELD;
    if (!adds)
        return add_begin(import, begin, head_of(end)->time_ns);
    struct class_key of_begin = import_key_of(import, head_of(begin->record));
    struct draft *draft = &import->draft;
    draft_load(draft, head_of(begin->record), &of_begin, &of_end);
    draft_take_members(draft, &of_end, packed_values(head_of(end)));
    float_words_settle(import->float_words, draft->name, &draft->fields);
    draft->duration_ns = (uint64_t)head_of(end)->time_ns - (uint64_t)draft->time_ns;
    return import_add_ranked(import, rank_of(begin, draft->duration_ns), begin->order);
}

/* Stacks */

static size_t size_of_slice(size_t record_bytes)
{
    return sizeof(struct open_slice) + MAX(record_bytes, (size_t)USUAL_RECORD_BYTES);
}

static ALWAYS_INLINE void **find_stack(struct import *import, uint64_t track)
{
    struct slices *slices = &import->slices;
    void **top = table_find_pair(&slices->tops, track, 0);
    slices->empty_count -= top && !*top && slices->empty_count;
    if (UNLIKELY(!top) && !(top = table_slot_pair(&slices->tops, track, 0)))
        (void)fail_memory(&import->error);
    return top;
}

static ALWAYS_INLINE struct open_slice *push(struct import *import, void **top, size_t record_bytes,
                                             uint64_t order)
{
    struct slices *slices = &import->slices;
    if (UNLIKELY((slices->open_bytes += size_of_slice(record_bytes)) > MOST_OPEN_BYTES)) {
        import->needs_sorted_marks = true;
        error_set(&import->error, SPUR_ELIMIT,
                  "%s: the spans that are open at one time are past the limit of %d MiB",
                  import->path, MOST_OPEN_BYTES >> 20);
        return NULL;
    }
    struct open_slice *slice = record_bytes <= USUAL_RECORD_BYTES ? slices->spare : NULL;
    if (LIKELY(slice))
        slices->spare = slice->below;
    else if (!(slice = malloc(size_of_slice(record_bytes))))
        return (void)fail_memory(&import->error), NULL;
    slice->below = *top;
    slice->order = order;
    slice->gap_ends = slices->gap_ends;
    slice->record_bytes = (uint32_t)record_bytes;
    slice->is_closed = false;
    return *top = slice;
}

/* Returns the one below. */
static ALWAYS_INLINE struct open_slice *release(struct slices *slices, struct open_slice *slice)
{
    struct open_slice *below = slice->below;
    slices->open_bytes -= size_of_slice(slice->record_bytes);
    if (UNLIKELY(slice->record_bytes > USUAL_RECORD_BYTES)) {
        free(slice);
    } else {
        slice->below = slices->spare;
        slices->spare = slice;
    }
    return below;
}

static bool suits(const struct slice_mark *end, const struct slice_mark *begin)
{
    return (!end->name || !begin->name || end->name == begin->name) &&
           (!end->category || end->category == begin->category);
}

/* Marks as they come */

static COLD bool give_up(struct import *import)
{
    import->needs_sorted_marks = true;
    return false;
}

static bool begin_at_once(struct import *import, void **top, const struct slice_mark *mark)
{
    struct open_slice *slice = *top;
    int64_t time_ns = import->draft.time_ns, limit_ns = slice ? slice->limit_ns : INT64_MAX;
    size_t size = import_measure(import, true);
    if (!size || !(slice = push(import, top, sizeof *mark + size, import->order++)))
        return false;
    slice->reached_ns = time_ns;
    slice->limit_ns = limit_ns;
    import_pack(import, mempcpy(slice->record, mark, sizeof *mark));
    return true;
}

static NOINLINE bool end_slowly(struct import *import, const struct open_slice *begin,
                                const struct slice_mark *mark)
{
    struct buffer *record = &import->slices.record;
    size_t size = import_measure(import, false);
    if (!size || (!buffer_reserve(record, sizeof *mark + size + READ_SLACK_BYTES) &&
                  !fail_memory(&import->error)))
        return false;
    import_pack(import, mempcpy(record->data, mark, sizeof *mark));
    return add_pair(import, begin, record->data, import->order++);
}

/* It leaves a closed slice of no length, which holds later marks to its time. */
static NOINLINE bool end_nothing(struct import *import, void **top)
{
    size_t size = sizeof(struct slice_mark) + sizeof(struct packed_head);
    struct open_slice *slice = push(import, top, size, 0);
    if (!slice)
        return false;
    memset(slice->record, 0, size);
    slice->is_closed = true;
    slice->reached_ns = slice->limit_ns = import->draft.time_ns;
    return add_alone(import, true, false, import->order++);
}

static bool pair_at_once(struct import *import, const struct slice_mark *mark)
{
    const struct draft *draft = &import->draft;
    int64_t time_ns = draft->time_ns, reached_ns = INT64_MIN;
    void **top = find_stack(import, mark->track);
    if (!top)
        return false;
    struct open_slice *slice = *top;
    for (; slice && slice->is_closed && slice->limit_ns <= time_ns; *top = slice) {
        reached_ns = MAX(reached_ns, slice->limit_ns);
        slice = release(&import->slices, slice);
    }
    if (UNLIKELY(mark->writer == TIMED_WRITER ||
                 (slice && (time_ns < slice->reached_ns || time_ns > slice->limit_ns))))
        return give_up(import);
    if (slice)
        slice->reached_ns =
            mark->kind == SLICE_BEGIN ? time_ns : MAX(slice->reached_ns, reached_ns);
    if (mark->kind == SLICE_BEGIN)
        return begin_at_once(import, top, mark);
    if (UNLIKELY(!slice))
        return end_nothing(import, top);
    if (UNLIKELY(slice->is_closed || !suits(mark, mark_of(slice->record))))
        return give_up(import);
    slice->is_closed = true;
    slice->limit_ns = time_ns;
    return LIKELY(!draft->fields.names.size && !(draft->flags & HAS_MESSAGE) &&
                  !is_doubtful(&import->slices, slice, mark))
               ? add_begin(import, slice, time_ns)
               : end_slowly(import, slice, mark);
}

/* Marks that are sorted first */

/* Most ends are never stored, so they get no class. */
bool slices_add_mark(struct import *import, const struct slice_mark *mark)
{
    import->draft.flags |= HAS_DURATION;
    if (!import->sorts_marks)
        return pair_at_once(import, mark);
    size_t size = import_measure(import, mark->kind == SLICE_BEGIN);
    struct sort_key key = {0, (uint32_t)(sizeof *mark + size), import->draft.time_ns, 0,
                           import->order++};
    char *record = size ? sorter_add(&import->slices.marks, key, &import->error) : NULL;
    if (record)
        import_pack(import, mempcpy(record, mark, sizeof *mark));
    return record;
}

/* A mark at its very edge was not lost, so it begins after those and ends before them. */
bool slices_add_gap(struct import *import, struct time_range gap)
{
    for (enum slice_mark_kind kind = GAP_BEGIN; kind <= GAP_END; kind++) {
        struct sort_key key = {0, sizeof(struct slice_mark),
                               kind == GAP_BEGIN ? gap.begin_ns : gap.end_ns, kind == GAP_BEGIN, 0};
        struct slice_mark *mark = sorter_add(&import->slices.marks, key, &import->error);
        if (!mark)
            return false;
        *mark = (struct slice_mark){.kind = (uint8_t)kind};
    }
    return true;
}

static bool take_end(struct import *import, void **top, uint64_t order, const char *end)
{
    struct slices *slices = &import->slices;
    struct open_slice *stack = *top, **link = &stack;
    int depth = 0;
    while (*link && depth++ < DEEPEST_SEARCH && !suits(mark_of(end), mark_of((*link)->record)))
        link = &(*link)->below;
    bool is_matched = *link && depth <= DEEPEST_SEARCH;
    bool sound =
        is_matched ? add_pair(import, *link, end, order) : leave_alone(import, end, order, NULL);
    if (is_matched)
        *link = release(slices, *link);
    if (!(*top = stack) && slices->empty_count == MOST_EMPTY_TRACKS)
        table_remove(&slices->tops, top);
    else
        slices->empty_count += !stack;
    return sound;
}

static bool take_mark(struct import *import, const struct sort_key *key, const char *record)
{
    enum slice_mark_kind kind = mark_of(record)->kind;
    import->slices.gap_begins += kind == GAP_BEGIN;
    import->slices.gap_ends += kind == GAP_END;
    if (kind >= GAP_BEGIN)
        return true;
    void **top = find_stack(import, mark_of(record)->track);
    if (!top || kind == SLICE_END)
        return top && take_end(import, top, key->order, record);
    struct open_slice *slice = push(import, top, key->size, key->order);
    return slice && memcpy(slice->record, record, key->size);
}

static bool take_sorted_marks(struct import *import)
{
    struct sorter *marks = &import->slices.marks;
    struct sort_cursor cursor;
    struct sort_key key;
    const char *record;
    bool sound = (sort_cursor_open(&cursor, marks) || fail_memory(&import->error)) &&
                 sorter_finish(marks, &import->error);
    for (int status; sound && (status = sort_cursor_next(&cursor, &key, &record, &import->error));)
        sound = status > 0 && take_mark(import, &key, record);
    sort_cursor_close(&cursor);
    return sound;
}

/* The end */

static int compare_orders(const void *a, const void *b)
{
    return COMPARE((*(struct open_slice *const *)a)->order,
                   (*(struct open_slice *const *)b)->order);
}

/* In the file's order, so that classes have the same numbers in every run. */
static bool leave_open(struct import *import)
{
    VECTOR(struct open_slice *) all = {0};
    bool sound = true;
    size_t at = 0;
    for (void **top; (top = table_next(&import->slices.tops, &at));)
        for (struct open_slice *slice = *top; slice && sound; slice = slice->below)
            if (!slice->is_closed && !import->sorts_marks && !import->is_damaged &&
                slice->limit_ns != INT64_MAX)
                sound = give_up(import);
            else if (!slice->is_closed)
                sound = VECTOR_PUSH(&all, slice) || fail_memory(&import->error);
    VECTOR_SORT(&all, compare_orders);
    for (size_t i = 0; i < all.count && sound; i++)
        sound = leave_alone(import, all.items[i]->record, all.items[i]->order, NULL);
    VECTOR_FREE(&all);
    return sound;
}

bool slices_finish(struct import *import)
{
    bool sound = take_sorted_marks(import) && leave_open(import);
    slices_free(&import->slices);
    return sound;
}

static void free_stack(struct open_slice *slice)
{
    for (struct open_slice *below; slice; slice = below) {
        below = slice->below;
        free(slice);
    }
}

void slices_free(struct slices *slices)
{
    size_t at = 0;
    for (void **top; (top = table_next(&slices->tops, &at));)
        free_stack(*top);
    free_stack(slices->spare);
    table_free(&slices->tops);
    sorter_free(&slices->marks);
    buffer_free(&slices->record);
    *slices = (struct slices){0};
}
