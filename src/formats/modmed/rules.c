#include "formats/modmed/rules.h"

#include <inttypes.h>

#include "model/message.h"

enum {
    MOST_KEPT_BYTES = 2 << 20,
    SHOWN_BYTES = 60,
};

enum base_type {
    TYPE_TEXT,
    TYPE_INTEGER,
    TYPE_DECIMAL,
    TYPE_BOOLEAN,
    TYPE_RECORD,
    TYPE_SEQUENCE,
    TYPE_BYTES,
    TYPE_TIMESTAMP,
    TYPE_NULL,
    TYPE_TRACE,
    TYPE_EVENT,
    TYPE_TAG,
    TYPE_NAME,
    TYPE_BASE_TYPE,
    TYPE_TYPE,
    TYPE_CHARACTER,
    TYPE_OF_A_USER,
};

static enum base_type type_named(const char *text, size_t size)
{
    static const char names[TYPE_OF_A_USER][16] = {
        "_Text",  "_Integer",   "_Decimal", "_Boolean",  "_Record", "_Sequence",
        "_Bytes", "_Timestamp", "_Null",    "_Trace",    "_Event",  "_Tag",
        "_Name",  "_Base_Type", "_Type",    "_Character"};
    for (enum base_type type = 0; size < sizeof *names && type < TYPE_OF_A_USER; type++)
        if (names[type][size] == '\0' &&
            (memcmp(text, names[type], size) == 0 || same_but_for_case(text, names[type], size)))
            return type;
    return TYPE_OF_A_USER;
}

static int shown(size_t size)
{
    return (int)MIN(size, (size_t)SHOWN_BYTES);
}

static bool is_text(const struct spur_value *value)
{
    return value->kind < SPUR_KIND_STRUCT;
}

static bool text_has_type(const char *text, size_t size, enum base_type type)
{
    uint8_t wide[WIDE_INTEGER_ROOM];
    struct spur_value spelt;
    int128_t time_ns;
    bool is_valid;
    switch (type) {
    case TYPE_INTEGER:
        return spells_number(text, size, &spelt, wide) && spelt.kind != SPUR_KIND_FLOAT;
    case TYPE_DECIMAL:
        return spells_number(text, size, &spelt, wide);
    case TYPE_BOOLEAN:
        return spells_boolean(text, size, &spelt);
    case TYPE_BYTES:
        return spells_bytes(text, size);
    case TYPE_TIMESTAMP:
        return spells_timestamp(text, size, &time_ns);
    case TYPE_TAG:
        return size > 0 && *text == '#' && is_proper_name(text + 1, size - 1);
    case TYPE_NAME:
    case TYPE_TYPE:
        return is_proper_name(text, size);
    case TYPE_BASE_TYPE:
        return type_named(text, size) != TYPE_OF_A_USER;
    case TYPE_CHARACTER:
        return size > 0 && utf8_measure(text, size, &is_valid) == size;
    default:
        return type == TYPE_TEXT;
    }
}

/* Null is the absence of a value of any type. */
static bool has_type(const struct spur_value *value, enum base_type type)
{
    int64_t number;
    if (type == TYPE_OF_A_USER || (type == TYPE_TEXT && is_text(value)))
        return true;
    switch (value->kind) {
    case SPUR_KIND_NULL:
        return true;
    case SPUR_KIND_BOOL:
        return type == TYPE_BOOLEAN || type == TYPE_NAME;
    case SPUR_KIND_STRING:
        return text_has_type(value->as.text, value->count, type);
    case SPUR_KIND_BLOB:
        return type == TYPE_BYTES;
    case SPUR_KIND_STRUCT:
        return type == TYPE_RECORD || type == TYPE_EVENT;
    case SPUR_KIND_ARRAY:
        return type == TYPE_SEQUENCE || type == TYPE_TRACE;
    case SPUR_KIND_FLOAT:
        return type == TYPE_DECIMAL || (type == TYPE_INTEGER && value_as_integer(value, &number));
    default:
        return type == TYPE_INTEGER || type == TYPE_DECIMAL ||
               (type == TYPE_CHARACTER && value->as.u64 < 10);
    }
}

void rules_check_name(struct reader *reader, const char *text, size_t size)
{
    if (UNLIKELY(!is_proper_name(text, size)))
        reader_report(reader, FAULT_BREACH,
                      "the name \"%.*s\" must be letters, digits and _, with no digit first",
                      shown(size), text);
    else if (UNLIKELY(text[0] == '_') && role_of_name(text, size) == ITEM_UNRESERVED &&
             type_named(text, size) == TYPE_OF_A_USER)
        reader_report(reader, FAULT_HABIT,
                      "names that start with _, as \"%.*s\" does, are reserved", shown(size), text);
    else if (UNLIKELY(size > 2 && text[0] == 'm' && text[1] == '_'))
        reader_report(reader, FAULT_HABIT,
                      "names should not show the implementation, as the m_ of \"%.*s\" does",
                      shown(size), text);
}

static void check_types(struct reader *reader, const struct spur_value *types,
                        const struct spur_value *args)
{
    if (types->kind != SPUR_KIND_ARRAY || types->count != args->count) {
        reader_report(reader, FAULT_BREACH, "_arg_types must be a sequence as long as _args");
        return;
    }
    for (uint32_t i = 0; i < types->count; i++) {
        const struct spur_value *name = &types->as.items[i];
        if (name->kind == SPUR_KIND_NULL)
            continue;
        bool is_string = name->kind == SPUR_KIND_STRING;
        enum base_type type = is_string ? type_named(name->as.text, name->count) : TYPE_OF_A_USER;
        if (type == TYPE_OF_A_USER && !(is_string && is_proper_name(name->as.text, name->count)))
            reader_report(reader, FAULT_BREACH,
                          "_arg_types must hold only names of types and null");
        else if (!has_type(&args->as.items[i], type))
            reader_report(reader, FAULT_BREACH, "argument %u is no %.*s, as _arg_types says it is",
                          i, shown(name->count), name->as.text);
    }
}

/* A format need not be printf's, so only its text before any placeholder can be compared. */
static void check_message(struct reader *reader, const struct spur_value *message,
                          const struct spur_value *format)
{
    uint32_t fixed = 0;
    while (fixed < format->count && !strchr("%{$#", format->as.text[fixed]))
        fixed++;
    if (message->count < fixed || memcmp(message->as.text, format->as.text, fixed) != 0)
        reader_report(reader, FAULT_ADVICE, "_message does not seem to be made from _format");
}

static void check_id(struct rules *rules, struct reader *reader, const struct spur_value *id,
                     const struct spur_value *format)
{
    bool is_string = id->kind == SPUR_KIND_STRING;
    if (is_string ? id->count == 0 : id->kind != SPUR_KIND_UNSIGNED)
        return;
    const void *key = is_string ? (const void *)id->as.text : &id->as.u64;
    size_t size = is_string ? id->count : sizeof id->as.u64;
    const struct spur_value *known = table_get(&rules->formats, key, size);
    if (known && !values_identical(known, format))
        reader_report(reader, FAULT_ADVICE, "events with different formats should differ in _id");
    if (known || rules->kept_bytes > MOST_KEPT_BYTES)
        return;
    struct arena *arena = &rules->formats.keys;
    struct spur_value *copy = ARENA_NEW(arena, struct spur_value);
    rules->kept_bytes += size + format->count + 4 * sizeof *copy;
    reader_needs(reader, copy && value_clone(copy, format, arena) &&
                             table_put(&rules->formats, key, size, copy));
}

struct tracepoint {
    int64_t highest_count;
    uint64_t missing;
    /* Of the first gap that is still open. */
    int64_t before_gap, after_gap;
    struct place place;
    uint64_t step;
};

/* Each process counts for itself. */
static void make_tracepoint_key(struct buffer *key, const item_list *context,
                                const struct spur_value *format)
{
    static const enum item_role parts[] = {ITEM_ID,       ITEM_PATH,        ITEM_LINE,
                                           ITEM_FUNCTION, ITEM_COMPUTER_ID, ITEM_PROCESS_ID};
    key->size = 0;
    value_put_text(key, format);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append(key, "", 1);
        for (size_t j = 0; j < context->count; j++)
            if (context->items[j].role == parts[i])
                value_put_text(key, &context->items[j].value);
    }
}

static void check_count(struct rules *rules, struct reader *reader, int64_t count,
                        const struct spur_value *format)
{
    struct buffer *key = &rules->key;
    make_tracepoint_key(key, &reader->items, format);
    if (!reader_needs(reader, !key->failed))
        return;
    struct tracepoint *known = table_get(&rules->tracepoints, key->data, key->size);
    if (!known && rules->kept_bytes <= MOST_KEPT_BYTES) {
        known = arena_copy(&rules->tracepoints.keys, &(struct tracepoint){.highest_count = count},
                           sizeof *known);
        rules->kept_bytes += key->size + 2 * sizeof *known;
        reader_needs(reader, known && table_put(&rules->tracepoints, key->data, key->size, known));
    } else if (known && count > known->highest_count) {
        if (!known->missing)
            *known = (struct tracepoint){known->highest_count, 0,
                                         known->highest_count, count,
                                         reader->here,         reader->step_count};
        known->missing += (uint64_t)(count - known->highest_count - 1);
        known->highest_count = count;
    } else if (known && known->missing && count > known->before_gap &&
               count < known->highest_count) {
        known->missing--;
    }
}

void rules_check_end(struct rules *rules, struct reader *reader)
{
    const struct tracepoint *first = NULL;
    uint64_t missing = 0;
    void **slot;
    for (size_t at = 0; (slot = table_next(&rules->tracepoints, &at));) {
        const struct tracepoint *tracepoint = *slot;
        missing += MIN(tracepoint->missing, UINT64_MAX - missing);
        if (tracepoint->missing && (!first || tracepoint->step < first->step))
            first = tracepoint;
    }
    if (first)
        reader_warn_at(reader, first->place,
                       "_count goes from %" PRId64 " to %" PRId64 "; its gaps show %" PRIu64
                       " event%s in all that the file lacks",
                       first->before_gap, first->after_gap, missing, missing == 1 ? "" : "s");
}

void rules_clear(struct rules *rules)
{
    table_free(&rules->formats);
    table_free(&rules->tracepoints);
    buffer_free(&rules->key);
}

static void check_context(struct rules *rules, struct reader *reader,
                          const struct spur_value *format)
{
    for (size_t i = 0; i < reader->items.count; i++) {
        const struct item *item = &reader->items.items[i];
        int64_t number;
        if (item->role > ITEM_OTHER_DATA)
            continue;
        if (item->role == ITEM_OTHER_DATA)
            reader_report(reader, FAULT_BREACH, "_other_data must be a record");
        else if (item->role < ITEM_LINE && !is_text(&item->value))
            reader_report(reader, FAULT_BREACH, "%s must be text", item->name);
        else if (item->role >= ITEM_LINE &&
                 (!value_as_integer(&item->value, &number) || number < 0))
            reader_report(reader, FAULT_BREACH, "%s must be an integer from 0 up", item->name);
        else if (item->role == ITEM_ID)
            check_id(rules, reader, &item->value, format);
        else if (item->role == ITEM_COUNT)
            check_count(rules, reader, number, format);
    }
}

void rules_check_event(struct rules *rules, struct reader *reader, const struct spur_value *annex)
{
    if (!has_type(&annex[ITEM_TIMESTAMP], TYPE_TIMESTAMP))
        reader_report(reader, FAULT_BREACH, "_timestamp must be YYYY-MM-DDThh:mm:ss+hh:mm");
    if (annex[ITEM_ARG_TYPES].kind != SPUR_KIND_NULL)
        check_types(reader, &annex[ITEM_ARG_TYPES], &annex[ITEM_ARGS]);
    if (annex[ITEM_MESSAGE].kind == SPUR_KIND_STRING)
        check_message(reader, &annex[ITEM_MESSAGE], &annex[ITEM_FORMAT]);
    check_context(rules, reader, &annex[ITEM_FORMAT]);
}
