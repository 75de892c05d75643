#include "import/slices.h"

#include <inttypes.h>

#include "import/open_slices.h"
#include "model/place.h"

enum {
    MOST_OPEN_BYTES = 48 << 20,
    USUAL_RECORD_BYTES = 128,
    MOST_EMPTY_TRACKS = 4096,
};

/* The ranks of marks of one time. An end that goes first has its span's duration, if known. */
#define RANK_OF_EARLY_END (UINT64_MAX - 2)
#define RANK_IN_FILE_ORDER (UINT64_MAX - 1)
#define RANK_OF_GAP_BEGIN UINT64_MAX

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
    slice->is_closed = slice->needs_end = false;
    slice->needed_nearness = OTHER_PROCESS;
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

static void free_stack(struct open_slice *slice)
{
    for (struct open_slice *below; slice; slice = below) {
        below = slice->below;
        free(slice);
    }
}

static void free_stacks(struct slices *slices)
{
    size_t at = 0;
    for (void **top; (top = table_next(&slices->tops, &at));)
        free_stack(*top);
    table_free(&slices->tops);
    slices->open_bytes = slices->empty_count = 0;
}

/* Takes out the begin, which may be NULL, after an end has looked at the stack. */
static ALWAYS_INLINE void pop(struct slices *slices, void **top, struct open_slice *begin)
{
    struct open_slice *stack = *top, **link = &stack;
    while (begin && *link != begin)
        link = &(*link)->below;
    if (begin)
        *link = release(slices, begin);
    if (!(*top = stack) && slices->empty_count == MOST_EMPTY_TRACKS)
        table_remove(&slices->tops, top);
    else
        slices->empty_count += !stack;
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
    if (UNLIKELY(mark->is_shared) && head_of(slice->record)->thread != draft->thread &&
        open_slices_have_rival(mark, slice))
        return give_up(import);
    slice->is_closed = true;
    slice->limit_ns = time_ns;
    return LIKELY(!draft->fields.names.size && !(draft->flags & HAS_MESSAGE) &&
                  !is_doubtful(&import->slices, slice, mark))
               ? add_begin(import, slice, time_ns)
               : end_slowly(import, slice, mark);
}

/* Marks that are sorted first */

/*
 * Pairs the marks in the file's order too, only to settle ties: an end learns its partner, and goes
 * before the begins of its time unless it may belong to one of them.
 */
static bool rank_mark(struct import *import, const struct slice_mark *mark, struct sort_key *key,
                      uint32_t *partner)
{
    struct slices *slices = &import->slices;
    char record[sizeof *mark + sizeof(struct packed_head)];
    memcpy(mempcpy(record, mark, sizeof *mark),
           &(struct packed_head){.time_ns = key->time, .thread = import->draft.thread},
           sizeof(struct packed_head));
    /* Any number may be open in this order, and that is no reason to refuse the file. */
    if (UNLIKELY(slices->open_bytes + size_of_slice(sizeof record) > MOST_OPEN_BYTES)) {
        free_stacks(slices);
        slices->has_forgotten_begins = true;
    }
    void **top = find_stack(import, mark->track);
    if (!top)
        return false;
    if (mark->kind == SLICE_BEGIN) {
        struct open_slice *slice = push(import, top, sizeof record, key->order);
        return slice && memcpy(slice->record, record, sizeof record);
    }
    struct open_slice *begin = open_slices_find(import, *top, record);
    if (begin && head_of(begin->record)->time_ns > key->time)
        begin = NULL;
    if (begin) {
        uint64_t duration_ns = (uint64_t)key->time - (uint64_t)head_of(begin->record)->time_ns;
        *partner = number_of(begin);
        key->rank = duration_ns ? MIN(duration_ns, RANK_OF_EARLY_END) : RANK_IN_FILE_ORDER;
    } else if (!*top && !slices->has_forgotten_begins) {
        key->rank = RANK_OF_EARLY_END;
    }
    pop(slices, top, begin);
    return true;
}

/* Most ends are never stored, so they get no class. */
static NOINLINE bool add_to_sorter(struct import *import, const struct slice_mark *mark)
{
    size_t size = import_measure(import, mark->kind == SLICE_BEGIN);
    struct sort_key key = {0, (uint32_t)(sizeof *mark + size), import->draft.time_ns,
                           RANK_IN_FILE_ORDER, import->order++};
    uint32_t partner = 0;
    struct slice_mark *record = size && rank_mark(import, mark, &key, &partner)
                                    ? sorter_add(&import->slices.marks, key, &import->error)
                                    : NULL;
    if (!record)
        return false;
    import_pack(import, mempcpy(record, mark, sizeof *mark));
    record->partner = partner;
    return true;
}

bool slices_add_mark(struct import *import, const struct slice_mark *mark)
{
    import->draft.flags |= HAS_DURATION;
    return import->sorts_marks ? add_to_sorter(import, mark) : pair_at_once(import, mark);
}

/* A mark at its very edge was not lost, so it begins after those and ends before them. */
bool slices_add_gap(struct import *import, struct time_range gap)
{
    for (enum slice_mark_kind kind = GAP_BEGIN; kind <= GAP_END; kind++) {
        struct sort_key key = {0, sizeof(struct slice_mark),
                               kind == GAP_BEGIN ? gap.begin_ns : gap.end_ns,
                               kind == GAP_BEGIN ? RANK_OF_GAP_BEGIN : 0, 0};
        struct slice_mark *mark = sorter_add(&import->slices.marks, key, &import->error);
        if (!mark)
            return false;
        *mark = (struct slice_mark){.kind = (uint8_t)kind};
    }
    return true;
}

static bool take_end(struct import *import, void **top, uint64_t order, const char *end)
{
    struct open_slice *begin = open_slices_find(import, *top, end);
    if (begin && mark_of(end)->is_shared)
        open_slices_weigh_choice(import, *top, end, begin);
    bool sound =
        begin ? add_pair(import, begin, end, order) : leave_alone(import, end, order, NULL);
    pop(&import->slices, top, begin);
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
    if (import->sorts_marks)
        free_stacks(&import->slices);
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
    for (size_t i = 0; i < all.count && sound; i++) {
        import->slices.guessed_count += all.items[i]->needs_end;
        sound = leave_alone(import, all.items[i]->record, all.items[i]->order, NULL);
    }
    VECTOR_FREE(&all);
    return sound;
}

/* It is a loss, since only that makes every answer and every export incomplete. */
static void report_guesses(struct import *import)
{
    struct spur_error line;
    error_set(&line, 0,
              "%s: the ends of %" PRIu64 " async spans are a guess, since several threads had "
              "spans open under one ID",
              import->path, import->slices.guessed_count);
    struct notice notice = notice_of_line(&line, "guessed ends");
    notice.shown.kind = SPUR_NOTICE_LOST_EVENTS;
    notices_add(&import->notices, &notice);
}

bool slices_finish(struct import *import)
{
    bool sound = take_sorted_marks(import) && leave_open(import);
    if (import->slices.guessed_count)
        report_guesses(import);
    slices_free(&import->slices);
    return sound;
}

void slices_free(struct slices *slices)
{
    free_stacks(slices);
    free_stack(slices->spare);
    sorter_free(&slices->marks);
    buffer_free(&slices->record);
    *slices = (struct slices){0};
}
