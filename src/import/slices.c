#include "import/slices.h"

#include "model/place.h"

enum {
    DEEPEST_SEARCH = 1024,
    USUAL_RECORD_BYTES = 128,
};

struct open_slice {
    struct open_slice *below;
    struct sort_key key;
    uint64_t gap_ends;
    char record[]; /* a mark, and then its event */
};

struct slice_pairing {
    struct import *import;
    struct table tops; /* by track */
    size_t empty_count;
    struct open_slice *spare;
    size_t open_bytes;
    uint64_t gap_begins, gap_ends; /* so far */
};

static const struct slice_mark *mark_of(const char *record)
{
    return (const struct slice_mark *)record;
}

static const struct packed_head *head_of(const char *record)
{
    return (const struct packed_head *)(record + sizeof(struct slice_mark));
}

/* Most ends are never stored, so they get no class. */
bool slices_add_mark(struct import *import, struct slice_mark mark)
{
    struct draft *draft = &import->draft;
    draft->flags |= HAS_DURATION;
    struct sort_key key = {.time = draft->time_ns, .order = import->order++};
    struct slice_mark *place =
        import_pack(import, &import->marks, key, sizeof mark, mark.kind == SLICE_BEGIN);
    if (place)
        *place = mark;
    return place;
}

/* A mark at its very edge was not lost, so it begins after those and ends before them. */
bool slices_add_gap(struct import *import, struct time_range gap)
{
    for (enum slice_mark_kind kind = GAP_BEGIN; kind <= GAP_END; kind++) {
        struct sort_key key = {0, sizeof(struct slice_mark),
                               kind == GAP_BEGIN ? gap.begin_ns : gap.end_ns, kind == GAP_BEGIN, 0};
        struct slice_mark *mark = sorter_add(&import->marks, key, &import->error);
        if (!mark)
            return false;
        *mark = (struct slice_mark){.kind = (uint8_t)kind};
    }
    return true;
}

/* As a span's record that can pair with no other. */
static bool add_alone(struct import *import, bool is_end, bool is_doubtful, uint64_t order)
{
    struct draft *draft = &import->draft;
    bool has_name = draft->name.size;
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
    struct sort_key key = {0, 0, draft->time_ns, rank_of_duration(is_end ? 0 : UINT64_MAX), order};
    return import_pack(import, &import->events, key, 0, true);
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

static bool adds_to_begin(const struct class_key *end)
{
    for (const char *at = end->members; at < end->end; at += strlen(at + 1) + 2)
        if (*at & IS_FIELD)
            return true;
    return end->flags & HAS_MESSAGE;
}

static bool fold(struct import *import, const struct open_slice *begin, const char *end)
{
    const struct packed_head *head = head_of(begin->record);
    uint64_t duration_ns = (uint64_t)head_of(end)->time_ns - (uint64_t)head->time_ns;
    /* One of no length is over before any that begins at its time, unless that one holds it. */
    bool is_first = !duration_ns && (!begin->below || begin->below->key.time != begin->key.time);
    struct sort_key key = {0, head->size, head->time_ns,
                           rank_of_duration(is_first ? UINT64_MAX : duration_ns), begin->key.order};
    struct class_key of_end = class_key_of(packed_key(head_of(end)));
    if (!adds_to_begin(&of_end)) {
        struct packed_head *copy = sorter_add(&import->events, key, &import->error);
        if (copy)
            ((struct packed_head *)memcpy(copy, head, head->size))->duration_ns = duration_ns;
        return copy;
    }
    struct class_key of_begin = import_key_of(import, head);
    draft_load(&import->draft, head, &of_begin, &of_end);
    draft_take_members(&import->draft, &of_end, packed_values(head_of(end)));
    import->draft.duration_ns = duration_ns;
    return import_pack(import, &import->events, key, 0, true);
}

static size_t size_of_slice(uint32_t record_bytes)
{
    return sizeof(struct open_slice) + MAX(record_bytes, (uint32_t)USUAL_RECORD_BYTES);
}

static bool open_slice(struct slice_pairing *pairing, const struct sort_key *key,
                       const char *record)
{
    struct import *import = pairing->import;
    if ((pairing->open_bytes += size_of_slice(key->size)) > MOST_OPEN_SLICE_BYTES)
        return fail(&import->error, SPUR_ELIMIT,
                    "%s: the spans that are open at one time are past the limit of %d MiB",
                    import->path, MOST_OPEN_SLICE_BYTES >> 20);
    void **top = table_find_pair(&pairing->tops, mark_of(record)->track, 0);
    pairing->empty_count -= top && !*top;
    if (!top && !(top = table_slot_pair(&pairing->tops, mark_of(record)->track, 0)))
        return fail_memory(&import->error);
    struct open_slice *slice = key->size <= USUAL_RECORD_BYTES ? pairing->spare : NULL;
    if (slice)
        pairing->spare = slice->below;
    else if (!(slice = malloc(size_of_slice(key->size))))
        return fail_memory(&import->error);
    *slice = (struct open_slice){*top, *key, pairing->gap_ends};
    memcpy(slice->record, record, key->size);
    *top = slice;
    return true;
}

/* Returns what points to the end's begin, or NULL. */
static struct open_slice **find_begin(struct open_slice **link, const struct slice_mark *end)
{
    for (int depth = 0; *link && depth < DEEPEST_SEARCH; depth++, link = &(*link)->below) {
        const struct slice_mark *begin = mark_of((*link)->record);
        if ((!end->name || !begin->name || end->name == begin->name) &&
            (!end->category || end->category == begin->category))
            return link;
    }
    return NULL;
}

static bool close_slice(struct slice_pairing *pairing, const struct sort_key *key, const char *end)
{
    enum {
        MOST_EMPTY_TRACKS = 4096
    };
    struct import *import = pairing->import;
    void **top = table_find_pair(&pairing->tops, mark_of(end)->track, 0);
    struct open_slice *stack = top ? *top : NULL, **link = find_begin(&stack, mark_of(end));
    if (!link)
        return leave_alone(import, end, key->order, NULL);
    struct open_slice *begin = *link;
    const struct slice_mark *first = mark_of(begin->record), *last = mark_of(end);
    bool is_doubtful =
        first->writer == last->writer ? first->gaps != last->gaps : first->gaps || last->gaps;
    is_doubtful |= first->writer == TIMED_WRITER && pairing->gap_begins > begin->gap_ends;
    bool sound = is_doubtful
                     ? leave_alone(import, begin->record, begin->key.order, begin->record) &&
                           leave_alone(import, end, key->order, begin->record)
                     : fold(import, begin, end);
    *link = begin->below;
    if (!(*top = stack) && pairing->empty_count++ == MOST_EMPTY_TRACKS) {
        table_remove(&pairing->tops, top);
        pairing->empty_count--;
    }
    pairing->open_bytes -= size_of_slice(begin->key.size);
    if (begin->key.size > USUAL_RECORD_BYTES) {
        free(begin);
    } else {
        begin->below = pairing->spare;
        pairing->spare = begin;
    }
    return sound;
}

static bool take_mark(struct slice_pairing *pairing, const struct sort_key *key, const char *record)
{
    enum slice_mark_kind kind = mark_of(record)->kind;
    pairing->gap_begins += kind == GAP_BEGIN;
    pairing->gap_ends += kind == GAP_END;
    return kind == SLICE_BEGIN ? open_slice(pairing, key, record)
                               : kind != SLICE_END || close_slice(pairing, key, record);
}

static int compare_orders(const void *a, const void *b)
{
    return COMPARE((*(struct open_slice *const *)a)->key.order,
                   (*(struct open_slice *const *)b)->key.order);
}

static void free_slices(struct open_slice *slice)
{
    for (struct open_slice *below; slice; slice = below) {
        below = slice->below;
        free(slice);
    }
}

/* In the file's order, so that classes have the same numbers in every run. */
static bool leave_open(struct slice_pairing *pairing)
{
    struct import *import = pairing->import;
    VECTOR(struct open_slice *) all = {0};
    bool sound = true;
    size_t at = 0;
    for (void **top; (top = table_next(&pairing->tops, &at));)
        for (struct open_slice *slice = *top; slice && sound; slice = slice->below)
            sound = VECTOR_PUSH(&all, slice) || fail_memory(&import->error);
    VECTOR_SORT(&all, compare_orders);
    for (size_t i = 0; i < all.count && sound; i++)
        sound = leave_alone(import, all.items[i]->record, all.items[i]->key.order, NULL);
    VECTOR_FREE(&all);
    return sound;
}

bool slices_pair(struct import *import)
{
    struct slice_pairing pairing = {.import = import};
    struct sort_cursor cursor;
    struct sort_key key;
    const char *record;
    bool sound = (sort_cursor_open(&cursor, &import->marks) || fail_memory(&import->error)) &&
                 sorter_finish(&import->marks, &import->error);
    for (int status; sound && (status = sort_cursor_next(&cursor, &key, &record, &import->error));)
        sound = status > 0 && take_mark(&pairing, &key, record);
    sort_cursor_close(&cursor);
    sorter_free(&import->marks);
    sound = sound && leave_open(&pairing);
    size_t at = 0;
    for (void **top; (top = table_next(&pairing.tops, &at));)
        free_slices(*top);
    free_slices(pairing.spare);
    table_free(&pairing.tops);
    return sound;
}
