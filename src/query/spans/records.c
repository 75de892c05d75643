#include "query/spans/making.h"

struct record_maker *record_maker_new(const struct pass_request *request)
{
    struct record_maker *maker = calloc(1, sizeof *maker);
    if (!maker)
        return NULL;
    maker->request = request;
    maker->folding = request->folding;
    maker->finder.table = &request->folding->tracks;
    maker->wants_extras = request->kind == PASS_INDEX
                              ? request->folding->classes.rules.end_field_count > 0
                              : request->wants_places;
    return maker;
}

void record_maker_free(struct record_maker *maker)
{
    if (!maker)
        return;
    maker->folding->ends_have_fields |= maker->ends_have_fields;
    decoding_free(&maker->decoding);
    probing_free(&maker->probing);
    arena_free(&maker->own_arena);
    buffer_free(&maker->key);
    table_free(&maker->numbered);
    table_free(&maker->names);
    track_finder_free(&maker->finder);
    thinner_free(&maker->thinner);
    free(maker);
}

void record_block_clear(struct record_block *block)
{
    block->next = NULL;
    block->count = block->done = block->touched = block->end_values.size = block->gaps.count = 0;
    block->first_ns = block->reached_ns = SPUR_NO_TIME;
    block->begins_part = false;
    if (block->notices.list.count)
        notices_free(&block->notices);
}

void record_blocks_free(struct record_block *block)
{
    for (struct record_block *next; block; block = next) {
        next = block->next;
        free(block->records);
        free(block->extras);
        VECTOR_FREE(&block->gaps);
        buffer_free(&block->end_values);
        notices_free(&block->notices);
        free(block);
    }
}

static NOINLINE bool reserve(struct record_maker *maker, struct record_block *block, size_t more)
{
    size_t capacity = MAX(block->count + more, block->capacity + block->capacity / 2);
    struct span_record *records = realloc(block->records, capacity * sizeof *records);
    if (!records)
        return false;
    block->records = records;
    uint32_t *extras =
        maker->wants_extras ? realloc(block->extras, capacity * sizeof *extras) : NULL;
    if (maker->wants_extras && !extras)
        return false;
    block->extras = extras;
    block->capacity = capacity;
    return true;
}

static ALWAYS_INLINE uint64_t bit_of(uint64_t number)
{
    return UINT64_C(1) << number % 64;
}

/* A match has room for 32 bits, and another tracer's IDs may differ only above those. */
static ALWAYS_INLINE uint32_t fold_id(uint64_t id)
{
    return (uint32_t)id ^ (uint32_t)(id >> 32) * UINT32_C(0x9E3779B9);
}

/* Spans */

static bool make_key(const struct making *making, const struct span_role *role,
                     struct span_record *record)
{
    struct record_maker *maker = making->maker;
    struct probe *probe = &maker->folding->classes.keys[role->rule][role->side];
    struct spur_error error;
    const struct class_probe *class = probe_class(probe, &maker->probing, making->event->class);
    if (!class)
        return false;
    if (!probe_decode(class, &maker->probing, making->event, &error)) {
        record->match = NO_MATCH;
        return error.code != SPUR_ENOMEM;
    }
    bool is_loose = maker->folding->classes.has_loose_keys;
    maker->key.size = 0;
    for (size_t i = 0; i < probe->count; i++) {
        struct filter_value value =
            probe_value(&class->bindings[i], &maker->probing, making->event);
        if (UNLIKELY(is_loose))
            value = result_as_spelt(&value);
        if (value.kind == FILTER_FLOAT && value.as.f64 >= 0 && value.as.f64 < 0x1p63 &&
            value.as.f64 == (double)(int64_t)value.as.f64)
            value = filter_integer(false, (uint64_t)value.as.f64);
        if (probe->count == 1 && filter_is_integer(&value) && !filter_is_negative(&value)) {
            record->scope = value.as.u64;
            return true;
        }
        if (value.kind == FILTER_MISSING)
            record->match = NO_MATCH;
        if (UNLIKELY(is_loose))
            result_put_loose_key(&value, &maker->key);
        else
            result_put_key(&value, &maker->key);
    }
    /* Any other key is known by its hash, and the match says so. */
    record->scope = hash_bytes(maker->key.data, maker->key.size);
    record->match |= 1;
    return !maker->key.failed;
}

static const struct numbered_span *number_span(const struct making *making,
                                               const struct class_role *role)
{
    struct record_maker *maker = making->maker;
    const struct event_class *class = making->event->class;
    uint64_t number = class_role_number(making->class, role, making->event, making->frame);
    void **known = table_find_pair(&maker->numbered, class->index, number);
    if (known)
        return *known;
    arena_reset(&maker->probing.own_arena);
    const struct numbered_span *span = span_classes_number(&maker->folding->classes, class, role,
                                                           number, &maker->probing.own_arena);
    return span && span->is_kept &&
                   !table_put(&maker->numbered, (uint64_t[]){class->index, number},
                              TABLE_SHORT_KEY_BYTES, (void *)span)
               ? NULL
               : span;
}

static ALWAYS_INLINE uint64_t touched_by(uint32_t track, uint64_t substream)
{
    return LIKELY(!substream) ? bit_of(track) : bit_of(hash_word(substream));
}

static uint64_t substream_of(const struct making *making)
{
    int64_t substream = making_number(making, making->class->owner.parts[OWNER_SUBSTREAM]);
    return substream == NO_NUMBER_TOLD && !making->class->owner.parts[OWNER_SUBSTREAM].type
               ? 0
               : (uint64_t)substream;
}

static bool is_wanted(const struct record_maker *maker, const struct event_class *folded)
{
    return maker->request->kind == PASS_INDEX ||
           selection_wants_class(maker->request->selection, folded);
}

static bool add_role(const struct making *making, const struct class_role *role)
{
    struct record_maker *maker = making->maker;
    struct record_block *block = making->block;
    enum span_family family = role->role.family;
    struct span_record *record =
        making_add(making, role->role.side == SIDE_END ? RECORD_END : RECORD_BEGIN);
    const struct event_class *folded = role->folded;
    record->match = role->match;
    record->name = role->name;
    record->scope = substream_of(making);
    if (family_matches_number(family)) {
        record->match |= fold_id((uint64_t)making_number(making, role->role.number));
    } else if (family == FAMILY_KEYED) {
        if (!make_key(making, &role->role, record))
            return false;
    } else if (role->is_numbered) {
        const struct numbered_span *span = number_span(making, role);
        if (!span)
            return false;
        folded = span->folded;
        record->name = span->name;
        record->match |= family == FAMILY_FUNCTION ? (uint64_t)span->name << MATCH_NAME_SHIFT : 0;
    }
    if (making->event->time_ns < making->place->earliest_ns ||
        making->event->time_ns == SPUR_NO_TIME)
        record->match = NO_MATCH;
    block->touched |=
        family == FAMILY_KEYED ? TOUCHES_ALL : touched_by(making->track->index, record->scope);
    if (role->role.side == SIDE_BEGIN) {
        record->is_visible &= is_wanted(maker, folded);
        record->is_counted &= record->is_visible;
        return true;
    }
    maker->ends_have_fields |= making->class->role_count == 1 &&
                               scope_size(making->event->class, SCOPE_PAYLOAD) > role->is_numbered;
    if (!role->end_places || maker->request->kind != PASS_INDEX)
        return true;
    block->extras[block->count - 1] = (uint32_t)block->end_values.size + 1;
    return end_values_pack(&maker->folding->end_store, role->end_places,
                           maker->folding->classes.rules.end_field_count,
                           making->event->packet->context, making->frame, &block->end_values);
}

static uint32_t name_whole(struct record_maker *maker, const struct event_class *class)
{
    void **known = table_find_pair(&maker->names, class->index, 0);
    if (known)
        return (uint32_t)(uintptr_t)*known;
    uint32_t name = span_classes_name(&maker->folding->classes, class->name ? class->name : "");
    return class->index == OWN_CLASS_INDEX || !name ||
                   table_put(&maker->names, (uint64_t[]){class->index, 0}, TABLE_SHORT_KEY_BYTES,
                             (void *)(uintptr_t)name)
               ? name
               : NO_SPAN_NAME;
}

static bool is_dealt(const struct making *making, const struct stream *stream)
{
    return shard_has_event(making->maker->request->selection->shard, stream, making->place->part,
                           making->place->event_count);
}

static bool add_whole(const struct making *making)
{
    struct record_maker *maker = making->maker;
    const struct event *event = making->event;
    struct spur_error error;
    int verdict = selection_judge_event(maker->request->selection, &maker->probing, event, &error);
    if (verdict <= 0 || !making->like.is_visible)
        return verdict >= 0 || error.code != SPUR_ENOMEM;
    struct span_record *record = making_add(making, RECORD_WHOLE);
    record->duration_ns = (uint64_t)making_number(making, making->class->duration);
    record->scope = substream_of(making);
    record->nests = !event_is_folded(event) || event_derivation(event)->nests;
    record->is_counted &= is_dealt(making, event->packet->stream);
    making->block->touched |= touched_by(making->track->index, record->scope);
    if (!record->nests)
        record->scope =
            event_derivation(event)->end_track ? event_derivation(event)->end_track->index : 0;
    return (record->name = name_whole(maker, event->class));
}

/* In place, since a wide load of what was just stored is slow. */
static ALWAYS_INLINE void begin_record(struct making *making)
{
    int64_t time_ns = making->event->time_ns;
    struct time_range range = making->place->range;
    struct span_record *like = &making->like;
    memset(like, 0, sizeof *like);
    like->time_ns = time_ns;
    like->is_visible = time_ns >= range.begin_ns;
    like->is_in_range = like->is_counted = time_ns >= range.begin_ns && time_ns <= range.end_ns;
    like->nests = true;
}

static bool find_track(struct making *making)
{
    const struct event *event = making->event;
    const struct derivation *derivation = event_derivation(event);
    if (derivation && derivation->track) {
        making->track = derivation->track;
    } else if (making->class->is_inferred) {
        making->track = making_find_cpu(making);
        making->like.is_inferred = true;
        making->block->touched = TOUCHES_ALL;
    } else {
        struct owner owner = owner_of(&making->class->owner, event->packet, making->frame);
        making->track = tracks_find(&making->maker->finder, &owner);
    }
    making->like.track = making->track ? making->track->index : 0;
    return making->track;
}

static bool is_skipped(const struct record_maker *maker, const struct span_class *class)
{
    return maker->request->skips_system_calls && class->role_count == 1 &&
           class->roles->role.family == FAMILY_SYSTEM_CALL;
}

static NOINLINE bool add_any_event(struct making *making)
{
    const struct span_class *class = making->class;
    enum pass_kind pass = making->maker->request->kind;
    bool has_entry = class->has_own_entry && pass == PASS_INDEX;
    bool is_whole = class->duration.type && pass != PASS_INDEX;
    if (pass == PASS_FOLDED ? !is_whole
                            : (!class->role_count || is_skipped(making->maker, class)) &&
                                  !class->meaning.kind && !has_entry && !is_whole)
        return true;
    begin_record(making);
    /* Only the event's own records need its track. */
    if ((class->role_count || has_entry || is_whole) && !find_track(making))
        return false;
    if (pass == PASS_FOLDED)
        return add_whole(making);
    struct span_record pending_switch = {.kind = RECORD_EVENT};
    if (class->meaning.kind && !making_add_meaning(making, &pending_switch))
        return false;
    if (has_entry) {
        /* A switch tells of the thread before it, or of an RTOS's after it, better than its CPU. */
        struct span_record *record = making_add(making, RECORD_EVENT);
        record->scope = pending_switch.scope;
    }
    for (size_t i = 0; i < class->role_count; i++)
        if (!add_role(making, &class->roles[i]))
            return false;
    if (pending_switch.kind == RECORD_SWITCH) {
        pending_switch.of_switch.has_entry = has_entry && class->meaning.kind != MEANS_EXEC;
        *making_add(making, RECORD_SWITCH) = pending_switch;
    }
    return !is_whole || add_whole(making);
}

static NOINLINE bool add_notice(struct making *making, const struct stream *stream,
                                const struct event *end)
{
    struct record_block *block = making->block;
    const struct notice *notice = making->event->notice;
    begin_record(making);
    struct span_record *record = making_add(making, RECORD_NOTICE);
    record->notice = block->notices.list.count;
    record->is_counted = is_dealt(making, stream);
    notices_add(&block->notices, notice);
    if (!notice_hides_events(notice))
        return !block->notices.failed;
    struct time_range gap = {notice->shown.begin_ns, notice->shown.end_ns};
    if (gap.begin_ns == SPUR_NO_TIME || gap.end_ns == SPUR_NO_TIME) {
        /* With no times of its own, it lies between the events around it. */
        const struct event *next = making->event;
        while (next < end && !next->class)
            next++;
        gap = (struct time_range){making->place->latest_ns, next < end ? next->time_ns : INT64_MAX};
    }
    return !block->notices.failed && VECTOR_PUSH(&block->gaps, gap);
}

/* The short way */

static bool find_plain_key(const struct making *making, const struct span_role *role,
                           struct word_place *word)
{
    struct probe *probe = &making->maker->folding->classes.keys[role->rule][role->side];
    const struct class_probe *class =
        probe_class(probe, &making->maker->probing, making->event->class);
    const struct binding *key = class ? class->bindings : NULL;
    return key && probe->count == 1 && key->op_count == 2 && key->load_count &&
           key->loads->kind == LOAD_VALUE && !key->loads->step_count &&
           word_place_find(making->event->class, key->loads->place, word);
}

/* After an event has gone the long way. */
static void consider_plain(const struct making *making, struct plain_class *out)
{
    const struct event_class *class = making->event->class;
    const struct span_class *compiled = making->class;
    const struct class_role *role = compiled->roles;
    const struct place *owner = compiled->owner.parts;
    const struct record_maker *maker = making->maker;
    if (class->index == OWN_CLASS_INDEX || out->class == class || compiled->meaning.kind ||
        compiled->has_own_entry || compiled->duration.type)
        return;
    if (!compiled->role_count || maker->request->kind == PASS_FOLDED ||
        is_skipped(maker, compiled)) {
        *out = (struct plain_class){.class = class};
        return;
    }
    if (compiled->role_count != 1 || (role->end_places && maker->request->kind == PASS_INDEX) ||
        role->is_numbered || compiled->is_inferred || owner[OWNER_NAMESPACE].type ||
        making->like.time_ns == SPUR_NO_TIME)
        return;
    bool is_keyed = role->role.family == FAMILY_KEYED;
    struct plain_class plain = {class, compiled, .touched = is_keyed ? TOUCHES_ALL : 0,
                                .like = making->block->records[making->block->count - 1]};
    plain.like.match = role->match;
    plain.like.is_in_range = true;
    plain.like.is_visible = plain.like.is_counted =
        role->role.side == SIDE_END || is_wanted(maker, role->folded);
    if ((owner[OWNER_THREAD].in_packet ||
         word_place_find(class, owner[OWNER_THREAD], &plain.thread)) &&
        (owner[OWNER_PROCESS].in_packet ||
         word_place_find(class, owner[OWNER_PROCESS], &plain.process)) &&
        word_place_find(class, role->role.number, &plain.number) &&
        (is_keyed ? find_plain_key(making, &role->role, &plain.scope)
                  : word_place_find(class, owner[OWNER_SUBSTREAM], &plain.scope)))
        *out = plain;
}

static NOINLINE struct track *find_plain_track(struct record_maker *maker,
                                               const struct span_class *class,
                                               const struct event *event)
{
    if (!decoding_run_as(&maker->decoding, class->decoder, event, NULL))
        return NULL;
    struct owner owner = owner_of(&class->owner, event->packet, maker->decoding.values);
    return tracks_find(&maker->finder, &owner);
}

/* In a CPU's stream a few threads take turns, and their numbers are known without decoding. */
static ALWAYS_INLINE struct track *recall_plain_track(struct record_maker *maker,
                                                      const struct plain_class *plain,
                                                      const struct event *event,
                                                      struct recent_owner owner)
{
    struct recent_owner *recent = &maker->recent_owners[owner.thread % RECENT_OWNERS];
    if (recent->packet != owner.packet || recent->batch != owner.batch ||
        recent->thread != owner.thread || recent->process != owner.process ||
        recent->has_thread != owner.has_thread || !recent->track) {
        *recent = owner;
        recent->track = find_plain_track(maker, plain->compiled, event);
    }
    return recent->track;
}

/* Takes events from the first on for as long as their classes are plain, and returns where it
 * stopped. */
static const struct event *take_plain(struct making *making, const struct event *first,
                                      const struct event *end)
{
    const struct plain_class *plains = making->maker->plains;
    struct record_block *block = making->block;
    const struct time_range range = making->place->range;
    const uint64_t length_ns = (uint64_t)range.end_ns - (uint64_t)range.begin_ns;
    const int64_t earliest_ns = making->place->earliest_ns;
    const bool skips_early = making->maker->request->kind != PASS_INDEX;
    const struct packet *packet = NULL;
    uint64_t thread = 0, process = 0, touched = 0;
    uint32_t track = 0, first_track = 0;
    bool had_thread = false;
    struct span_record *record = block->records + block->count;
    const struct event *event = first;
    for (; event < end && event->class; event++) {
        const struct plain_class *plain = &plains[event->class->index % PLAIN_CLASSES];
        if (UNLIKELY(plain->class != event->class))
            break;
        if (!plain->compiled)
            continue;
        bool is_outside = (uint64_t)event->time_ns - (uint64_t)range.begin_ns > length_ns;
        if (UNLIKELY(is_outside) && event->time_ns < earliest_ns && skips_early)
            continue;
        uint64_t scope = word_place_read(&plain->scope, event);
        /* A negative key goes by its hash. */
        if (UNLIKELY(scope & plain->scope.sign_bit))
            break;
        uint64_t own_thread = word_place_read(&plain->thread, event);
        uint64_t own_process = word_place_read(&plain->process, event);
        if (UNLIKELY(event->packet != packet || own_thread != thread || own_process != process ||
                     had_thread != (plain->thread.mask != 0))) {
            packet = event->packet;
            thread = own_thread;
            process = own_process;
            had_thread = plain->thread.mask != 0;
            struct track *found =
                recall_plain_track(making->maker, plain, event,
                                   (struct recent_owner){packet, thread, process, NULL,
                                                         making->maker->batch_count, had_thread});
            if (!found)
                break;
            first_track = found->index;
            /* Where its fork is known by now, this spares the pairing the long way. */
            track = found->claimed ? first_track : track_at(found, event->time_ns)->index;
        }
        if (UNLIKELY(block->extras))
            block->extras[record - block->records] =
                plain->like.kind == RECORD_END
                    ? 0
                    : (uint32_t)(making->place->event_count + (size_t)(event - first));
        *record = plain->like;
        record->time_ns = event->time_ns;
        record->scope = scope;
        record->match = plain->like.match | fold_id(word_place_read(&plain->number, event));
        record->track = track;
        if (UNLIKELY(is_outside)) {
            record->is_in_range = record->is_counted = false;
            record->is_visible &= event->time_ns >= range.begin_ns;
            record->match = event->time_ns < earliest_ns ? NO_MATCH : record->match;
        }
        touched |= plain->touched | touched_by(first_track, scope);
        record++;
    }
    block->count = (size_t)(record - block->records);
    block->touched |= touched;
    return event;
}

bool record_maker_take(struct record_maker *maker, const struct stream *stream,
                       const struct batch *batch, struct batch_place *place,
                       struct record_block *block)
{
    struct making making = {.maker = maker, .block = block, .place = place};
    size_t first_record = block->count;
    maker->batch_count++;
    struct plain_class *plains = maker->plains;
    for (const struct event *event = batch->events, *end = event + batch->count; event < end;) {
        size_t room = (size_t)(end - event) + MOST_RECORDS_AN_EVENT;
        if (UNLIKELY(block->capacity - block->count < room) && !reserve(maker, block, room))
            return false;
        making.event = event;
        if (UNLIKELY(!event->class)) {
            if (!add_notice(&making, stream, end))
                return false;
            event++;
            continue;
        }
        const struct event *next = event;
        if (plains[event->class->index % PLAIN_CLASSES].class == event->class)
            next = take_plain(&making, event, end);
        if (next == event) {
            if (UNLIKELY(event->class->index == OWN_CLASS_INDEX))
                arena_reset(&maker->own_arena);
            making.class = span_class_of(&maker->folding->classes, event->class, &maker->own_arena);
            if (UNLIKELY(!making.class))
                return false;
            if (making.class->decoder) {
                if (!decoding_run_as(&maker->decoding, making.class->decoder, event, NULL))
                    return false;
                making.frame = maker->decoding.values;
                if (!add_any_event(&making))
                    return false;
            }
            consider_plain(&making, &plains[event->class->index % PLAIN_CLASSES]);
            next++;
        }
        place->event_count += (size_t)(next - event);
        block->first_ns = block->first_ns == SPUR_NO_TIME ? event->time_ns : block->first_ns;
        block->reached_ns = place->latest_ns = MAX(place->latest_ns, next[-1].time_ns);
        event = next;
    }
    return !maker->request->focus || block->count == first_record ||
           thinner_apply(&maker->thinner, maker->request->focus, block, first_record);
}
