#include "formats/perfetto/reader.h"

#include <inttypes.h>

/* One track event, as far as it has been read. */
struct reading {
    struct perfetto_reader *reader;
    struct sequence *sequence;
    struct message message;
    struct trace_event event;
    uint64_t track;
    bool has_track, has_flows, has_extra_counts, lacks_state;
    struct field count, legacy;
};

struct amount {
    bool is_double;
    int64_t integer;
    double real;
};

static ALWAYS_INLINE struct literal look_up(struct reading *reading, unsigned kind, uint64_t id)
{
    const struct literal *text = sequence_find(reading->sequence, kind, id);
    reading->lacks_state |= !text;
    return text ? *text : TEXT("");
}

/* Fields */

static void add_category(struct reading *reading, struct literal name)
{
    struct literal *all = &reading->event.category;
    struct draft *draft = &reading->reader->import->draft;
    enum {
        LONGEST_LIST_BYTES = 1024
    };
    if (LIKELY(!all->size)) {
        *all = name;
    } else if (name.size && all->size < LONGEST_LIST_BYTES) {
        const char *list = arena_printf(&draft->arena, "%.*s,%.*s", (int)all->size, all->text,
                                        (int)name.size, name.text);
        draft->fields.names.failed |= !list;
        *all = list ? text_of(list) : *all;
    }
}

static void add_categories(struct reading *reading, const struct field *field)
{
    if (field->type != WIRE_BYTES)
        return add_category(reading, look_up(reading, INTERNED_CATEGORIES, field->value));
    struct numbers ids = {{.is_damaged = reading->message.is_damaged}, .packed = field->bytes};
    for (uint64_t id; numbers_next(&ids, &id);)
        add_category(reading, look_up(reading, INTERNED_CATEGORIES, id));
}

static void set_source(struct reading *reading, struct literal bytes)
{
    struct draft *draft = &reading->reader->import->draft;
    struct message source = message_in(reading->message, bytes);
    draft->flags |= HAS_SOURCE;
    draft->file = message_find(source, SOURCE_FILE).bytes;
    draft->function = message_find(source, SOURCE_FUNCTION).bytes;
    draft->line = (uint32_t)message_find(source, SOURCE_LINE).value;
}

static void add_poster(struct reading *reading, struct message task)
{
    struct draft_scope *fields = &reading->reader->import->draft.fields;
    struct field id = message_find(task, TASK_SOURCE_ID);
    if (!id.number)
        return;
    struct message source = message_in(task, look_up(reading, INTERNED_SOURCES, id.value));
    draft_add_text(fields, TEXT("posted_from_file"), message_find(source, SOURCE_FILE).bytes);
    draft_add_text(fields, TEXT("posted_from_function"),
                   message_find(source, SOURCE_FUNCTION).bytes);
    draft_add_number(fields, TEXT("posted_from_line"), TAG_U32,
                     (uint32_t)message_find(source, SOURCE_LINE).value);
}

static void add_log(struct reading *reading, struct message log)
{
    /* Syslog's, for Android's priorities. */
    static const int levels[] = {NO_LEVEL, NO_LEVEL, 7, 7, 6, 4, 3, 2};
    struct draft *draft = &reading->reader->import->draft;
    FOR_FIELDS (field, log) {
        if (field.number == LOG_SOURCE_ID) {
            set_source(reading, look_up(reading, INTERNED_SOURCES, field.value));
        } else if (field.number == LOG_BODY_ID) {
            draft->message = look_up(reading, INTERNED_LOG_BODIES, field.value);
            draft->flags |= HAS_MESSAGE;
        } else if (field.number == LOG_PRIORITY && field.value < COUNT_OF(levels)) {
            draft->level = levels[field.value];
        }
    }
}

static void add_flows(struct reading *reading, struct literal name, uint32_t field,
                      uint32_t old_field)
{
    struct draft_scope *fields = &reading->reader->import->draft.fields;
    size_t opened = pack_open(&fields->values, TAG_ARRAY);
    uint32_t count = 0;
    for (int is_old = 0; is_old < 2; is_old++) {
        struct numbers ids = numbers_of(reading->message, is_old ? old_field : field, !is_old);
        for (uint64_t id; numbers_next(&ids, &id); count++)
            pack_number(&fields->values, TAG_U64, id);
    }
    pack_close(&fields->values, opened, count);
    if (count)
        draft_name_value(fields, name);
    else
        draft_drop(fields);
}

static void take_old_time(struct reading *reading, const struct field *field)
{
    struct sequence *sequence = reading->sequence;
    uint64_t time_us = field->value;
    if (field->number == EVENT_DELTA_US) {
        reading->lacks_state |= sequence->time_us == NOT_TOLD;
        if (sequence->time_us != NOT_TOLD)
            sequence->time_us = (int64_t)(time_us += (uint64_t)sequence->time_us);
    }
    reading->reader->import->draft.time_ns =
        time_us > INT64_MAX / 1000
            ? NOT_TOLD
            : clocks_convert(reading->reader, sequence, MONOTONIC_CLOCK, time_us * 1000);
}

static NOINLINE bool take_rare_field(struct reading *reading, const struct field *field)
{
    struct message inner = message_in(reading->message, field->bytes);
    switch (field->number) {
    case EVENT_DELTA_US:
    case EVENT_TIME_US:
        return take_old_time(reading, field), true;
    case EVENT_CATEGORY_IDS:
        return add_categories(reading, field), true;
    case EVENT_CATEGORIES:
        return add_category(reading, field->bytes), true;
    case EVENT_TASK:
        return add_poster(reading, inner), true;
    case EVENT_LOG:
        return add_log(reading, inner), true;
    case EVENT_SOURCE:
        return set_source(reading, field->bytes), true;
    case EVENT_SOURCE_ID:
        return set_source(reading, look_up(reading, INTERNED_SOURCES, field->value)), true;
    case EVENT_LEGACY:
        return reading->legacy = *field, true;
    case EVENT_COUNT:
    case EVENT_DOUBLE_COUNT:
        return reading->count = *field, true;
    case EVENT_EXTRA_COUNTS:
    case EVENT_EXTRA_DOUBLE_COUNTS:
        return reading->has_extra_counts = true;
    case EVENT_FLOW:
    case EVENT_OLD_FLOW:
    case EVENT_ENDING_FLOW:
    case EVENT_OLD_ENDING_FLOW:
        return reading->has_flows = true;
    case EVENT_EXTRA_TRACKS:
    case EVENT_EXTRA_DOUBLE_TRACKS:
    case EVENT_THREAD_DELTA_US:
        return true;
    default:
        return import_omit(reading->reader->import, TEXT(TYPED_ARGUMENTS), 1);
    }
}

/* As Chrome's JSON had it. It may also name another thread than the track's. */
static NOINLINE bool take_legacy(struct reading *reading)
{
    struct import *import = reading->reader->import;
    struct draft *draft = &import->draft;
    struct trace_event *event = &reading->event;
    struct imported_thread owner = import->threads.items[draft->thread];
    struct field process = {0}, thread = {0};
    FOR_FIELDS (field, message_in(reading->message, reading->legacy.bytes)) {
        if (field.number == LEGACY_NAME_ID) {
            draft->name = look_up(reading, INTERNED_EVENT_NAMES, field.value);
        } else if (field.number == LEGACY_PHASE && !event->phase) {
            event->phase = (char)field.value;
        } else if (field.number == LEGACY_DURATION_US && field.value <= INT64_MAX / 1000) {
            event->has_duration = true;
            draft->duration_ns = field.value * 1000;
        } else if (field.number == LEGACY_ID || field.number == LEGACY_LOCAL_ID ||
                   field.number == LEGACY_GLOBAL_ID) {
            const char *id = arena_printf(&draft->arena, "0x%" PRIx64, field.value);
            if (!id)
                return fail_memory(&import->error);
            event->id = text_of(id);
            event->is_id_local = field.number == LEGACY_LOCAL_ID;
        } else if (field.number == LEGACY_ID_SCOPE) {
            event->id_scope = field.bytes;
        } else if (field.number == LEGACY_BIND_ID) {
            draft_add_number(&draft->context, TEXT("bind_id"), TAG_X64, field.value);
        } else if (field.number == LEGACY_PROCESS || field.number == LEGACY_THREAD) {
            *(field.number == LEGACY_PROCESS ? &process : &thread) = field;
        }
    }
    if (!process.number && !thread.number)
        return true;
    event->track = 0;
    return import_find_thread(import, process.number ? (int32_t)process.value : owner.process,
                              thread.number && (int32_t)thread.value != -1 ? (int32_t)thread.value
                                                                           : NOT_TOLD,
                              &draft->thread);
}

/* Counters */

static bool settle(struct reading *reading, uint64_t track, const struct track_info *info,
                   struct amount *amount)
{
    int64_t multiplier = info->multiplier > 0 ? info->multiplier : 1;
    amount->real =
        (amount->is_double ? amount->real : (double)amount->integer) * (double)multiplier;
    amount->is_double |= __builtin_mul_overflow(amount->integer, multiplier, &amount->integer);
    if (!info->is_incremental)
        return true;
    struct amount *sum = sequence_find_sum(reading->reader, reading->sequence, track, sizeof *sum);
    if (!sum)
        return false;
    sum->real += amount->real;
    sum->is_double |= amount->is_double;
    sum->is_double |= __builtin_add_overflow(sum->integer, amount->integer, &sum->integer);
    *amount = *sum;
    return true;
}

static void add_amount(struct draft_scope *scope, struct literal name, struct amount amount)
{
    if (amount.is_double)
        pack_float(&scope->values, amount.real);
    else
        pack_number(&scope->values, TAG_I64, (uint64_t)amount.integer);
    draft_name_value(scope, name);
}

static struct amount amount_of(bool is_double, uint64_t bits)
{
    return (struct amount){is_double, is_double ? 0 : (int64_t)bits, field_as_double(bits)};
}

static struct literal name_counter(const struct track_info *info)
{
    return *info->name                                 ? text_of(info->name)
           : info->counter_type == COUNTS_THREAD_TIME  ? TEXT("thread_time")
           : info->counter_type == COUNTS_INSTRUCTIONS ? TEXT("thread_instructions")
                                                       : TEXT("counter");
}

/*
 * A thread's own time and instructions become the event's context, and any other count an event of
 * its own, once the draft is free again.
 */
static NOINLINE bool take_extra_counts(struct reading *reading, bool are_own)
{
    struct perfetto_reader *reader = reading->reader;
    struct draft *draft = &reader->import->draft;
    int64_t time_ns = draft->time_ns;
    for (int is_double = 0; is_double < 2; is_double++) {
        uint32_t field = is_double ? EVENT_EXTRA_DOUBLE_TRACKS : EVENT_EXTRA_TRACKS;
        struct numbers tracks =
            numbers_of(message_find(reading->message, field).number
                           ? reading->message
                           : message_in(reading->message, reading->sequence->event_defaults),
                       field, false);
        struct numbers counts =
            numbers_of(reading->message, is_double ? EVENT_EXTRA_DOUBLE_COUNTS : EVENT_EXTRA_COUNTS,
                       is_double);
        for (uint64_t track, bits; numbers_next(&counts, &bits) && numbers_next(&tracks, &track);) {
            const struct track_info *info = descriptors_find(reader, track);
            struct amount amount = amount_of(is_double, bits);
            if (info && (info->counter_type != 0) != are_own)
                continue;
            if (!info || !settle(reading, track, info, &amount))
                return false;
            if (are_own) {
                add_amount(&draft->context, name_counter(info), amount);
                continue;
            }
            trace_events_begin(&reader->events);
            draft->time_ns = time_ns;
            draft->thread = info->row;
            draft->name = name_counter(info);
            add_amount(&draft->fields, TEXT("value"), amount);
            if (!trace_events_add(&reader->events, &(struct trace_event){.phase = 'C'}))
                return false;
        }
    }
    return true;
}

/* The event */

static bool place_event(struct reading *reading)
{
    struct draft *draft = &reading->reader->import->draft;
    /* A track of 0 is the whole trace's, but an event of the old kind is still its writer's. */
    reading->has_track &= reading->track || !reading->legacy.number;
    uint64_t track = reading->has_track ? reading->track : reading->sequence->default_track;
    if (!track) {
        draft->thread = reading->has_track ? 0 : reading->sequence->thread;
        return true;
    }
    struct perfetto_reader *reader = reading->reader;
    if (!reader->track || reader->track_id != track)
        reader->track = descriptors_find(reader, reader->track_id = track);
    const struct track_info *info = reader->track;
    if (!info)
        return false;
    draft->thread = info->row;
    if (LIKELY(info->thread != NOT_TOLD && !info->is_second))
        return true;
    reading->event.track = track;
    reading->event.track_name = draft_keep(draft, info->name, strlen(info->name));
    if (reading->event.phase != 'C' || !reading->count.number)
        return true;
    struct amount amount =
        amount_of(reading->count.number == EVENT_DOUBLE_COUNT, reading->count.value);
    struct literal name = name_counter(info);
    if (*info->name || !draft->name.size)
        draft->name = draft_keep(draft, name.text, name.size);
    if (!settle(reading, track, info, &amount))
        return false;
    add_amount(&draft->fields, TEXT("value"), amount);
    return true;
}

static bool add_event(struct reading *reading)
{
    struct perfetto_reader *reader = reading->reader;
    struct sequence *sequence = reading->sequence;
    int64_t time_ns = reader->import->draft.time_ns;
    if (UNLIKELY(reading->lacks_state || time_ns == NOT_TOLD)) {
        reader->skipped_count++;
        return true;
    }
    if (UNLIKELY(sequence->is_after_loss) &&
        !import_add_loss(reader->import, 0, true, 0,
                         (struct time_range){sequence->latest_ns, time_ns}))
        return false;
    sequence->is_after_loss = false;
    sequence->latest_ns = time_ns;
    if (UNLIKELY(reading->has_flows) && !reader->events.is_own_export) {
        add_flows(reading, TEXT("flow_ids"), EVENT_FLOW, EVENT_OLD_FLOW);
        add_flows(reading, TEXT("terminating_flow_ids"), EVENT_ENDING_FLOW, EVENT_OLD_ENDING_FLOW);
    }
    reading->event.writer = sequence->number;
    reading->event.gaps = sequence_gaps(reader, sequence) + sequence->skipped_count;
    reading->event.phase = reading->event.phase ? reading->event.phase : 'I';
    if (UNLIKELY(reading->has_extra_counts) && !take_extra_counts(reading, true))
        return false;
    return (reading->event.phase == 'M' ? import_omit(reader->import, TEXT("metadata events"), 1)
                                        : trace_events_add(&reader->events, &reading->event)) &&
           (!reading->has_extra_counts || take_extra_counts(reading, false));
}

/* To zero all of it at once would take as long as the rest of an end does. */
static ALWAYS_INLINE void begin_reading(struct reading *reading, struct perfetto_reader *reader,
                                        struct sequence *sequence, struct message message)
{
    reading->reader = reader;
    reading->sequence = sequence;
    reading->message = message;
    trace_event_clear(&reading->event);
    reading->track = 0;
    reading->has_track = reading->has_flows = reading->has_extra_counts = reading->lacks_state =
        false;
    reading->count.number = reading->legacy.number = 0;
}

bool track_events_take(struct perfetto_reader *reader, struct sequence *sequence,
                       struct literal bytes, int64_t time_ns)
{
    static const char phases[] = {
        [TYPE_BEGIN] = 'B', [TYPE_END] = 'E', [TYPE_INSTANT] = 'I', [TYPE_COUNTER] = 'C'};
    struct draft *draft = &reader->import->draft;
    struct message event = message_of(bytes, &reader->is_damaged);
    struct reading reading;
    begin_reading(&reading, reader, sequence, event);
    trace_events_begin(&reader->events);
    draft->time_ns = time_ns;
    for (struct field field; message_next_is(&event, &field, EVENT_ANNOTATIONS, WIRE_BYTES) ||
                             message_next_is(&event, &field, EVENT_TYPE, WIRE_VARINT) ||
                             message_next_is(&event, &field, EVENT_TRACK, WIRE_VARINT) ||
                             message_next_is(&event, &field, EVENT_NAME_ID, WIRE_VARINT) ||
                             message_next(&event, &field);) {
        if (field.number == EVENT_TYPE) {
            reading.event.phase = field.value < sizeof phases ? phases[field.value] : 'I';
        } else if (field.number == EVENT_TRACK) {
            reading.has_track = true;
            reading.track = field.value;
        } else if (field.number == EVENT_NAME_ID) {
            draft->name = look_up(&reading, INTERNED_EVENT_NAMES, field.value);
        } else if (field.number == EVENT_ANNOTATIONS) {
            reading.lacks_state |= !arguments_add(reader, sequence, field.bytes);
        } else if (field.number == EVENT_NAME) {
            draft->name = field.bytes;
        } else if (!take_rare_field(&reading, &(struct field){field.number, field.type, field.value,
                                                              field.bytes})) {
            return false;
        }
    }
    if (reader->is_damaged)
        return true;
    uint64_t skipped_count = reader->skipped_count;
    bool sound = place_event(&reading) && (!reading.legacy.number || take_legacy(&reading)) &&
                 add_event(&reading);
    sequence->skipped_count += reader->skipped_count != skipped_count;
    return sound;
}
