/* Reports faults, and builds values and events from what a decoder finds. */
#include "formats/modmed/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bits.h"
#include "formats/modmed/rules.h"

static bool is_new_habit(struct reader *reader, const char *topic)
{
    for (size_t i = 0; i < reader->habits.count; i++)
        if (reader->habits.items[i] == topic)
            return false;
    return reader_needs(reader, VECTOR_PUSH(&reader->habits, topic));
}

/* For `spur info`, which reads the whole file for its time range but looks at no notice. */
static void remember_damage(struct file_trace *file, const char *message)
{
    pthread_mutex_lock(&file->shapes.mutex);
    if (!file->trace.known_damage)
        file->trace.known_damage = arena_string(&file->arena, message, strlen(message));
    pthread_mutex_unlock(&file->shapes.mutex);
}

static void add_notice(struct reader *reader, const struct spur_error *line, const char *topic)
{
    if (line->code && !reader->is_strict)
        remember_damage(&reader->trace->file, line->message);
    struct notice notice = notice_of_line(line, topic);
    notice.stream = &reader->trace->file.stream;
    reader_needs(reader, line->code != SPUR_ENOMEM &&
                             batch_add_notice(reader->batch, reader->time_ns, &notice));
}

static void add_placed(struct reader *reader, struct place here, int code, const char *cause,
                       const char *outcome, const char *topic)
{
    const char *path = reader->trace->file.trace.path;
    struct spur_error line;
    if (here.line)
        error_set(&line, code, "%s:%" PRIu64 ":%" PRIu64 ": %s%s", path, here.line, here.column,
                  cause, outcome);
    else
        error_set(&line, code, "%s: byte %" PRIu64 ": %s%s", path, here.column, cause, outcome);
    add_notice(reader, &line, topic);
}

void reader_report(struct reader *reader, enum gravity gravity, const char *format, ...)
{
    bool is_error = gravity > FAULT_BREACH || (gravity == FAULT_BREACH && reader->is_strict);
    if (reader->has_ended || (gravity <= FAULT_ADVICE && !reader->is_strict) ||
        (gravity <= FAULT_SPOILS && reader->is_spoilt))
        return;
    reader->is_spoilt |= gravity == FAULT_SPOILS;
    unsigned *count = &reader->notice_counts[is_error];
    if (gravity < FAULT_SPOILS &&
        (*count == NOTICES_A_STEP || (gravity == FAULT_HABIT && !is_new_habit(reader, format))))
        return;
    *count += gravity < FAULT_SPOILS;
    struct spur_error cause;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&cause, 0, format, arguments);
    va_end(arguments);
    if (gravity == FAULT_DAMAGE) {
        reader->damage = cause;
        reader->damage_topic = format;
        reader->has_ended = true;
        return;
    }
    add_placed(reader, reader->here,
               gravity == FAULT_LIMIT ? SPUR_ELIMIT
               : is_error             ? SPUR_EINVALID
                                      : 0,
               cause.message, gravity == FAULT_SPOILS ? "; skipped the event" : "", format);
    reader->has_ended |= gravity >= FAULT_ENDS;
}

void reader_warn_at(struct reader *reader, struct place place, const char *format, ...)
{
    struct spur_error cause;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&cause, 0, format, arguments);
    va_end(arguments);
    add_placed(reader, place, 0, cause.message, "", format);
}

void reader_report_damage(struct reader *reader, struct place place, bool goes_on)
{
    char outcome[64] = "";
    struct place next = reader->here;
    if (goes_on)
        snprintf(outcome, sizeof outcome, "; skipped to the next whole event, at %s %" PRIu64,
                 next.line ? "line" : "byte", next.line ? next.line : next.column);
    add_placed(reader, place, SPUR_EINVALID, reader->damage.message, outcome, reader->damage_topic);
    reader->damage_topic = NULL;
    reader->has_ended |= !goes_on;
}

static const struct spur_type doubt_type = {.kind = SPUR_KIND_BOOL};

struct spur_value doubtful_value(void)
{
    return (struct spur_value){.kind = SPUR_KIND_BOOL, .type = &doubt_type};
}

bool value_has_doubt(const struct spur_value *value)
{
    for (uint32_t i = 0; value->kind >= SPUR_KIND_STRUCT && i < value->count; i++)
        if (value_has_doubt(&value->as.items[i]))
            return true;
    return value->type == &doubt_type;
}

void reader_doubt_carried(struct reader *reader, size_t first)
{
    reader->has_doubts = reader->follows_damage = true;
    for (size_t i = first; i < reader->carried.count; i++)
        reader->carried.items[i].value = doubtful_value();
}

bool reader_is_restating(struct reader *reader)
{
    if (reader->step_count - reader->restating_step >= RESTATING_PERIOD / 2)
        reader->restating_step = reader->step_count;
    return reader->restating_step == reader->step_count;
}

void reader_report_error(struct reader *reader, const struct spur_error *error)
{
    static const char topic[] = "a file that cannot be read on";
    if (!reader->window.path)
        add_notice(reader, error, topic);
    else if (!reader->has_ended)
        add_placed(reader, reader->here, error->code, error->message, "", topic);
    reader->has_ended = true;
}

bool reader_advance(struct reader *reader)
{
    struct spur_error error;
    if (!window_advance(&reader->window, reader->batch->window_bytes, &error))
        reader_report_error(reader, &error);
    return !reader->has_ended;
}

/* It reads past the end. */
static ALWAYS_INLINE bool is_ascii(const char *text, size_t size)
{
    uint64_t seen = 0;
    for (; size >= 8; text += 8, size -= 8)
        seen |= load_le64(text);
    seen |= load_le64(text) & ((UINT64_C(1) << 8 * size) - 1);
    return !(seen & 0x8080808080808080);
}

struct spur_value reader_keep(struct reader *reader, enum spur_kind kind, const void *bytes,
                              size_t size)
{
    struct spur_value value = plain_value(kind);
    value.as.text = empty_text;
    if (UNLIKELY((reader->text_bytes += size) > LIMIT_EVENT_BYTES)) {
        reader_report(reader, FAULT_LIMIT, "an event is past the limit of %d MiB",
                      LIMIT_EVENT_BYTES >> 20);
        return value;
    }
    char *copy = arena_take(&reader->batch->arena, size + 1);
    if (!reader_needs(reader, copy))
        return value;
    value.as.text = size ? memcpy(copy, bytes, size) : copy;
    value.count = (uint32_t)size;
    copy[size] = '\0';
    if (!reader->window.is_utf8 && kind == SPUR_KIND_STRING && UNLIKELY(!is_ascii(copy, size)) &&
        !utf8_is_valid(copy, size))
        reader_report(reader, FAULT_BREACH,
                      "text is not valid UTF-8, and shows with U+FFFD; save the file as UTF-8");
    return value;
}

bool reader_take_number(struct reader *reader, const char *text, size_t size,
                        struct spur_value *value)
{
    uint8_t wide[WIDE_INTEGER_ROOM];
    if (!spells_number(text, size, value, wide))
        return false;
    if (UNLIKELY(value->kind == SPUR_KIND_WIDE_INTEGER))
        *value = reader_keep(reader, SPUR_KIND_WIDE_INTEGER, wide, value->count);
    return true;
}

static COLD void replace_zero_bytes(struct reader *reader, struct item *key)
{
    char *name = arena_take(&reader->batch->arena, 3 * (size_t)key->name_size + 1), *out = name;
    if (!reader_needs(reader, name))
        return;
    for (const char *at = key->name; at < key->name + key->name_size; at++)
        out += *at ? (*out = *at, 1) : utf8_encode(out, REPLACEMENT_CHARACTER);
    *out = '\0';
    key->name = name;
    key->name_size = (uint32_t)(out - name);
}

void build_name(struct reader *reader, const char *text, size_t size)
{
    struct item *key = &reader->key;
    const struct item *reserved = reserved_item_spelt(text, size);
    if (reserved) {
        *key = *reserved;
        return;
    }
    key->role = role_of_name(text, size);
    struct spur_value copy = reader_keep(reader, SPUR_KIND_STRING, text, size);
    key->name = copy.as.text;
    key->name_size = copy.count;
    if (UNLIKELY(strlen(key->name) != key->name_size))
        replace_zero_bytes(reader, key);
    if (reader->is_strict && key->role == ITEM_UNRESERVED)
        rules_check_name(reader, key->name, key->name_size);
}

void reader_unify_names(struct reader *reader, struct item *items, size_t count)
{
    struct namesakes *namesakes = &reader->namesakes;
    if (count < 2 || !reader_needs(reader, namesakes_find(namesakes, items, count)) ||
        LIKELY(!namesakes->has_repeats))
        return;
    for (size_t i = 0; i < count; i++)
        if (namesakes->first[i] != i) {
            items[i].name = items[namesakes->first[i]].name;
            reader_report(reader, FAULT_ADVICE, "the name \"%s\" should be unique", items[i].name);
        }
}

static void open_events(struct reader *reader, unsigned depth)
{
    reader->has_events = true;
    reader->events_depth = depth;
}

void build_open(struct reader *reader, bool is_record)
{
    unsigned depth = reader->depth;
    if (UNLIKELY(depth >= MOST_LEVELS - (reader->events_depth == 1))) {
        reader_report(reader, FAULT_LIMIT, "values are nested deeper than the limit of %d levels",
                      LIMIT_NESTING_DEPTH);
        return;
    }
    reader->levels[reader->depth++] = (struct level){reader->key, reader->items.count, is_record};
    if (depth == (reader->events_depth ? reader->events_depth : 2))
        reader->event_place = reader->here;
    if (UNLIKELY(!reader->events_depth) && !is_record &&
        (depth == 0 || (depth == 1 && reader->key.role == ITEM_EVENTS)))
        open_events(reader, depth + 1);
}

enum step build_outer_value(struct reader *reader, const struct spur_value *value)
{
    struct item item = reader->key;
    item.value = *value;
    if (reader->value_count > LIMIT_EVENT_VALUES)
        reader_report(reader, FAULT_LIMIT, "an event is past the limit of %d values",
                      LIMIT_EVENT_VALUES);
    else if (reader->events_depth)
        reader_report(reader, FAULT_SPOILS, "an event must be a record");
    else if (reader->depth == 0 || item.role == ITEM_EVENTS)
        reader_report(reader, FAULT_ENDS, "a trace must be a sequence of events");
    else if (reader->side && !reader->has_ended)
        reader_needs(reader, side_items_add(reader->side, &item));
    return STEP_OTHER;
}

/* The name _events is only recommended, so a sequence that starts with an event will do. */
static bool starts_events(const struct reader *reader, const struct level *closed)
{
    if (reader->has_events || reader->depth != 2 || reader->levels[1].is_record ||
        !closed->is_record || closed->first_item)
        return false;
    uint32_t roles = 0;
    for (size_t i = 0; i < reader->items.count; i++)
        roles |= 1u << reader->items.items[i].role;
    return (roles & REQUIRED_ROLES) == REQUIRED_ROLES;
}

static struct spur_value take_level(struct reader *reader, const struct level *level)
{
    struct arena *arena = &reader->batch->arena;
    size_t count = reader->items.count - level->first_item, kept = 0;
    struct item *items = count ? reader->items.items + level->first_item : NULL;
    struct spur_value value = plain_value(SPUR_KIND_NULL);
    reader->items.count = level->first_item;
    if (level->is_record) {
        for (size_t i = 0; i < count; i++)
            if (items[i].value.kind != SPUR_KIND_NULL)
                items[kept++] = items[i];
        reader_unify_names(reader, items, kept);
        reader_needs(reader, record_of_items(&value, items, kept, arena));
        return value;
    }
    struct spur_value *elements = arena_take(arena, count * sizeof *elements);
    if (!reader_needs(reader, elements))
        return value;
    for (size_t i = 0; i < count; i++)
        elements[i] = items[i].value;
    return sequence_value(elements, count);
}

enum step build_close(struct reader *reader)
{
    const struct level *level = &reader->levels[--reader->depth];
    if (UNLIKELY(!reader->has_events) && starts_events(reader, level)) {
        open_events(reader, 2);
        reader_report(reader, FAULT_HABIT, "the sequence of events should be called _events");
    }
    if (reader->depth == reader->events_depth && reader->events_depth && level->is_record) {
        reader->here = reader->event_place;
        return STEP_EVENT;
    }
    if (UNLIKELY(reader->depth < reader->events_depth || reader->depth == 0)) {
        reader->events_depth = 0;
        if (!reader->has_events)
            reader_report(reader, FAULT_ENDS,
                          "a trace must be a sequence of events, or a record with one as _events");
        return STEP_OTHER;
    }
    reader->key = level->key;
    return build_value(reader, take_level(reader, level));
}
