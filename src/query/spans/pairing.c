/* The first pass of folding: finds each begin's end, in merged order, and notes it in the ledger.
 */
#include "formats/formats.h"
#include "query/prefetch.h"
#include "query/spans/folding.h"
#include "query/spans/stacks.h"

enum {
    DEEPEST_SEARCH = 1024 /* below the top of a stack, for the begin of an end's name */
};

struct pairing {
    struct folding *folding;
    struct time_range counted;
    struct notices *warnings;
    struct stacks stacks;
    struct table running; /* by trace and CPU: the thread, plus 1 */
    struct probe keys;
    struct probing probing;
    struct arena own_arena;
    struct buffer key;
    uint64_t losses;
    bool has_warned;
};

static bool is_counted(const struct pairing *pairing, int64_t time_ns)
{
    return time_ns >= pairing->counted.begin_ns && time_ns <= pairing->counted.end_ns;
}

static int64_t number_at(const struct pairing *pairing, struct place place,
                         const struct event *event, int64_t otherwise)
{
    return owner_number(
        place_value(place, event->packet->context, pairing->probing.decoding.values), otherwise);
}

static void **running_thread(struct pairing *pairing, const struct span_class *class,
                             const struct event *event)
{
    const struct stream *stream = event->packet->stream;
    const int64_t key[] = {
        (int64_t)(uintptr_t)stream->trace,
        number_at(pairing, class->owner[OWNER_CPU], event, -1 - (int64_t)stream->index)};
    return table_slot(&pairing->running, key, sizeof key);
}

/* A kernel trace with no thread context still tells the thread, once its CPU has switched. */
static bool make_owner_key(struct pairing *pairing, const struct span_class *class,
                           const struct event *event, int64_t *thread)
{
    const struct stream *stream = event->packet->stream;
    int64_t key[] = {class->role.family, (int64_t)(uintptr_t)stream->trace,
                     number_at(pairing, class->owner[OWNER_PROCESS], event, -1),
                     number_at(pairing, class->owner[OWNER_THREAD], event, -1),
                     number_at(pairing, class->owner[OWNER_SUBSTREAM], event, 0)};
    if (!class->owner[OWNER_THREAD].type) {
        void **running = running_thread(pairing, class, event);
        if (!running)
            return false;
        *thread = (int64_t)(uintptr_t)*running - 1;
        /* Every CPU's idle thread has the number 0. */
        key[3] = *thread > 0 ? *thread : -1 - (int64_t)stream->index;
        if (*thread < 0 && class->role.family != FAMILY_SYSTEM_CALL &&
            stream->trace->stream_count > 1 && !pairing->has_warned) {
            notices_warn(
                pairing->warnings,
                "%s: its events do not name their thread, so spans are paired within each stream, "
                "and wrongly where threads share or change one; record with the vtid context, or "
                "use --key",
                stream->trace->path);
            pairing->has_warned = true;
        }
    }
    buffer_append(&pairing->key, key, sizeof key);
    return true;
}

/* An event that lacks the key gets none, and pairs with nothing. */
static bool make_user_key(struct pairing *pairing, const struct event *event)
{
    const struct class_probe *class = probe_class(&pairing->keys, &pairing->probing, event->class);
    if (!class || !probe_decode(class, &pairing->probing, event, NULL))
        return class != NULL;
    struct filter_value value = probe_value(class->bindings, &pairing->probing, event);
    if (value.kind != FILTER_MISSING)
        result_put_key(&value, &pairing->key);
    return true;
}

/* Returns the begin that an end belongs to, or NULL. */
static struct open_begin *find_begin(struct open_begin *top, const struct span_role *role,
                                     uint64_t name)
{
    if (!role->name || role->family == FAMILY_PAIR)
        return top;
    struct open_begin *begin = top;
    for (int depth = 0; begin && depth < DEEPEST_SEARCH; depth++, begin = begin->below)
        if (begin->name == name)
            return begin;
    /* The two texts of a tagged span need not be alike. */
    return role->family == FAMILY_TAGGED ? top : NULL;
}

static void drop_top(struct pairing *pairing, struct open_begin **link)
{
    pairing->folding->counts.unmatched_begins += is_counted(pairing, (*link)->time_ns);
    stacks_pop(&pairing->stacks, link);
}

static bool close_span(struct pairing *pairing, struct open_begin **link, struct open_begin *begin,
                       const struct event *end, enum span_family family, struct spur_error *error)
{
    struct folding *folding = pairing->folding;
    struct ledger_entry entry = {
        (uint64_t)MAX(end->time_ns, begin->time_ns) - (uint64_t)begin->time_ns, begin->thread};
    folding->counts.across_losses +=
        begin->losses_before != pairing->losses && is_counted(pairing, begin->time_ns);
    if (!ledger_amend(&folding->ledger, begin->stream, begin->position, entry, error))
        return false;
    /* A function that was left by a long jump never ends. Other spans may overlap, and still do. */
    while (family == FAMILY_FUNCTION && *link != begin)
        drop_top(pairing, link);
    struct open_begin *above = *link;
    if (above == begin) {
        stacks_pop(&pairing->stacks, link);
        return true;
    }
    while (above->below != begin)
        above = above->below;
    above->below = begin->below;
    free(begin);
    return true;
}

static bool take_record(struct pairing *pairing, const struct span_class *class,
                        const struct event *event, uint64_t name, int64_t thread,
                        struct spur_error *error)
{
    const struct span_role *role = &class->role;
    struct folding *folding = pairing->folding;
    bool can_pair = pairing->key.size && event->time_ns != SPUR_NO_TIME;
    struct open_begin **link = can_pair ? stacks_find(&pairing->stacks, &pairing->key) : NULL;
    if (can_pair && !link)
        return fail_memory(error);
    struct open_begin *begin = link && role->ends ? find_begin(*link, role, name) : NULL;
    if (begin && !close_span(pairing, link, begin, event, role->family, error))
        return false;
    folding->counts.ends_have_fields |=
        begin && !role->begins &&
        scope_size(event->class, SCOPE_PAYLOAD) > (role->number.type != NULL);
    uint32_t stream = (uint32_t)event->packet->stream->index;
    uint64_t position;
    if (!ledger_add(&folding->ledger, stream,
                    (struct ledger_entry){begin && !role->begins ? 0 : NOT_PAIRED, -1}, &position,
                    error))
        return false;
    if (!role->begins || !link) {
        *(role->begins ? &folding->counts.unmatched_begins : &folding->counts.unmatched_ends) +=
            !begin && is_counted(pairing, event->time_ns);
        return true;
    }
    /* System calls do not nest, so the exit of the one before is missing. */
    bool replaces = role->family == FAMILY_SYSTEM_CALL && *link;
    if (replaces)
        drop_top(pairing, link);
    link = begin || replaces ? stacks_find(&pairing->stacks, &pairing->key) : link;
    struct open_begin *top = link ? stacks_push(&pairing->stacks, link, &pairing->key) : NULL;
    if (!top)
        return fail_memory(error);
    top->name = name;
    top->time_ns = event->time_ns;
    top->thread = thread;
    top->stream = stream;
    top->position = position;
    top->losses_before = pairing->losses;
    return true;
}

static bool take_event(struct pairing *pairing, const struct event *event, struct spur_error *error)
{
    if (event->class->index == OWN_CLASS_INDEX)
        arena_reset(&pairing->own_arena);
    const struct span_class *class =
        class_cache_get(&pairing->folding->classes, event->class, &pairing->own_arena);
    if (!class || !class->decoder)
        return class || fail_memory(error);
    const struct span_role *role = &class->role;
    uint64_t name = role->name ? hash_bytes(role->name, strlen(role->name)) : 0;
    int64_t thread = -1;
    bool sound = true;
    pairing->key.size = 0;
    /* The pass that shows an event reports it if it cannot be decoded. */
    if (pairing->keys.count) {
        sound = make_user_key(pairing, event);
    } else if (decoding_run_as(&pairing->probing.decoding, class->decoder, event, error)) {
        name += (uint64_t)number_at(pairing, role->number, event, 0);
        sound = !(role->begins || role->ends) || make_owner_key(pairing, class, event, &thread);
        void **running = role->next_thread.type ? running_thread(pairing, class, event) : NULL;
        if (running)
            *running = (void *)(uintptr_t)(number_at(pairing, role->next_thread, event, -1) + 1);
    } else {
        sound = error->code != SPUR_ENOMEM;
    }
    return sound ? !(role->begins || role->ends) ||
                       take_record(pairing, class, event, name, thread, error)
                 : fail_memory(error);
}

static bool has_part(void *context, const struct event_class *class)
{
    struct folding *folding = context;
    const struct span_class *compiled =
        class->index == OWN_CLASS_INDEX ? NULL : class_cache_get(&folding->classes, class, NULL);
    return !compiled || compiled->decoder;
}

static bool may_have_spans(struct folding *folding, const struct trace *trace)
{
    if (trace->classes_to_come)
        return folding->rules.begin || !format_named(trace->format)->sink->has_durations;
    for (size_t i = 0; i < trace->class_count; i++) {
        const struct span_class *class =
            class_cache_get(&folding->classes, trace->classes[i], NULL);
        if (!class || class->role.begins || class->role.ends)
            return true;
    }
    return false;
}

static bool read_all(struct pairing *pairing, const struct selection *selection, unsigned threads,
                     struct spur_error *error)
{
    struct prefetch *prefetch = prefetch_open(selection, threads);
    enum scan_status status = prefetch ? SCAN_BATCH : SCAN_FAILED;
    const struct slice *slice;
    bool sound = true;
    while (sound && status == SCAN_BATCH &&
           (status = prefetch_next(prefetch, &slice)) == SCAN_BATCH) {
        for (size_t i = 0; i < slice->count && sound; i++) {
            __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
            sound = take_event(pairing, slice->events[i], error);
        }
        pairing->losses += slice->notice && slice->notice->shown.kind != SPUR_NOTICE_WARNING;
    }
    prefetch_close(prefetch);
    return sound && (status == SCAN_END || fail_memory(error));
}

bool folding_pair(struct folding *folding, const struct selection *selection, unsigned threads,
                  struct notices *warnings, struct spur_error *error)
{
    struct inputs *inputs = selection->inputs;
    bool is_needed = false;
    for (size_t i = 0; i < inputs->traces.count && !is_needed; i++)
        is_needed = may_have_spans(folding, inputs->traces.items[i]);
    if (!is_needed)
        return true;
    struct selection records = selection_of_all(inputs);
    records.watch = selection->watch;
    records.windows = selection->windows;
    selection_expect_pass(&records);
    struct pairing pairing = {
        .folding = folding, .counted = selection->range, .warnings = warnings};
    const struct expression *const *key = &folding->rules.key;
    bool paired = selection_judge_classes(&records, has_part, folding) &&
                          (!*key || probe_init(&pairing.keys, key, 1, folding->first_index))
                      ? read_all(&pairing, &records, threads, error)
                      : fail_memory(error);
    folding->counts.unmatched_begins +=
        stacks_free(&pairing.stacks, pairing.counted.begin_ns, pairing.counted.end_ns);
    table_free(&pairing.running);
    probe_free(&pairing.keys);
    probing_free(&pairing.probing);
    arena_free(&pairing.own_arena);
    buffer_free(&pairing.key);
    selection_free(&records);
    return paired;
}
