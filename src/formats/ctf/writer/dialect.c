#include "formats/ctf/writer/dialect.h"

#include <errno.h>
#include <inttypes.h>

#include "base/json_writer.h"
#include "base/unicode.h"

enum ctf_dialect dialect_named(const char *format)
{
    return strcmp(format, "ctf2") == 0        ? CTF_DIALECT_2
           : strcmp(format, "ctf2-prop") == 0 ? CTF_DIALECT_2_PROPOSAL
           : strcmp(format, "ctf1.6") == 0    ? CTF_DIALECT_1_6
                                              : CTF_DIALECT_1_8;
}

void dialect_describe(enum ctf_dialect dialect, const struct ctf_schema *schema, struct buffer *out)
{
    static void (*const describers[])(const struct ctf_schema *, struct buffer *) = {
        [CTF_DIALECT_1_8] = describe_ctf1,
        [CTF_DIALECT_2] = describe_ctf2,
        [CTF_DIALECT_2_PROPOSAL] = describe_proposal,
        [CTF_DIALECT_1_6] = describe_ctf16,
    };
    describers[dialect](schema, out);
}

static bool has_hidden_attributes(const struct ctf_type *type, bool is_hidden)
{
    if (!type)
        return false;
    is_hidden |= type->hidden;
    for (uint32_t i = 0; i < type->member_count; i++)
        if (has_hidden_attributes(type->members[i].type, is_hidden))
            return true;
    return is_hidden && (type->attributes || type->member_attributes);
}

/* Fresh packets have headers of their own. */
static bool has_attributes_in_headers(const struct ctf_schema *schema)
{
    bool found = has_hidden_attributes(schema->packet_header.root, true);
    for (size_t i = 0; i < schema->stream_class_count; i++)
        found |= has_hidden_attributes(schema->stream_classes[i].packet_context.root, false) ||
                 has_hidden_attributes(schema->stream_classes[i].event_header.root, true);
    return found;
}

void dialect_warn_of_attributes(const struct ctf_schema *source, bool is_fresh,
                                const struct write_request *request)
{
    enum ctf_dialect dialect = dialect_named(request->format);
    if (!source || !(source->has_attributes || source->has_unkept_attributes))
        return;
    if (dialect_uses_tsdl(dialect))
        notices_warn_once(request->notices, "%s: attributes of unknown namespaces were left out",
                          request->name);
    else if (source->has_unkept_attributes || (is_fresh && has_attributes_in_headers(source)) ||
             (source->preamble_attributes && dialect != CTF_DIALECT_2))
        notices_warn_once(request->notices,
                          "%s: attributes of unknown namespaces were left out with the aliases, "
                          "headers or other parts that they were on",
                          request->name);
}

void dialect_warn_of_no_name(enum ctf_dialect dialect, const struct write_request *request)
{
    if (dialect != CTF_DIALECT_2)
        notices_warn_once(request->notices, "%s: events with no name got an empty one",
                          request->name);
}

bool is_plain_identifier(const char *text)
{
    static const char *const keywords[] = {
        "align",   "callsite", "const",          "char",   "clock",   "double",   "enum",
        "env",     "event",    "floating_point", "float",  "integer", "int",      "long",
        "short",   "signed",   "stream",         "string", "struct",  "trace",    "typealias",
        "typedef", "unsigned", "variant",        "void",   "_Bool",   "_Complex", "_Imaginary"};
    for (const char *at = text; *at; at++)
        if (!is_word_character(*at))
            return false;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(text, keywords[i]) == 0)
            return false;
    return *text > '9';
}

bool is_uuid_text(const char *text)
{
    for (const char *form = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"; text && *form; form++, text++)
        if (*form == '-' ? *text != '-' : digit_value(*text) > 15)
            return false;
    return text && !*text;
}

const char *role_name(const struct ctf_type *type, enum ctf_scope_id scope,
                      enum ctf_dialect dialect)
{
    static const char *const names[CTF_ROLE_COUNT] = {
        [CTF_ROLE_MAGIC] = "magic",
        [CTF_ROLE_UUID] = "uuid",
        [CTF_ROLE_STREAM_CLASS_ID] = "stream_id",
        [CTF_ROLE_STREAM_ID] = "stream_instance_id",
        [CTF_ROLE_TOTAL_BITS] = "packet_size",
        [CTF_ROLE_CONTENT_BITS] = "content_size",
        [CTF_ROLE_END_TICKS] = "timestamp_end",
        [CTF_ROLE_DISCARDED_EVENTS] = "events_discarded",
        [CTF_ROLE_SEQUENCE_NUMBER] = "packet_seq_num",
        [CTF_ROLE_EVENT_CLASS_ID] = "id",
    };
    if (type->roles == CTF_ROLE_BIT(CTF_ROLE_CLOCK))
        return scope == CTF_PACKET_CONTEXT ? "timestamp_begin"
               : scope == CTF_EVENT_HEADER ? "timestamp"
                                           : NULL;
    if (type->roles == CTF_ROLE_BIT(CTF_ROLE_SEQUENCE_NUMBER) && dialect == CTF_DIALECT_1_6)
        return "stream_packet_count";
    return type->roles ? names[__builtin_ctz(type->roles)] : NULL;
}

void put_clock_key(struct buffer *out, const struct ctf_schema *schema, const struct clock *clock)
{
    const char *name = clock->identity.name;
    size_t number = 0;
    bool is_usable = name && is_plain_identifier(name);
    for (; schema->clocks[number] != clock; number++) {
        const char *other = schema->clocks[number]->identity.name;
        is_usable = is_usable && !(other && strcmp(name, other) == 0);
    }
    if (is_usable)
        buffer_puts(out, name);
    else
        buffer_printf(out, "clock_number_%zu", number);
}

void put_uuid(struct buffer *out, const uint8_t *uuid)
{
    for (int i = 0; i < CTF_UUID_BYTES; i++)
        buffer_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
}

void put_range_end(struct buffer *out, uint64_t value, bool is_signed)
{
    bool negative = is_signed && (int64_t)value < 0;
    buffer_printf(out, "%s%" PRIu64, negative ? "-" : "", negative ? -value : value);
}

static bool fits_64_bits(const char *digits)
{
    errno = 0;
    if (*digits == '-')
        strtoll(digits, NULL, 10);
    else
        strtoull(digits, NULL, 10);
    return errno == 0;
}

void json_add_environment(struct buffer *out, const char *key,
                          const struct environment *environment)
{
    json_open_object(out, key);
    for (size_t i = 0; i < environment->count; i++) {
        const struct environment_entry *entry = &environment->entries[i];
        if (entry->is_integer && fits_64_bits(entry->text))
            json_add_raw(out, entry->name, entry->text);
        else
            json_add_string(out, entry->name, entry->text);
    }
    json_close_object(out);
}

void json_add_attributes(struct buffer *out, const char *key, const char *attributes)
{
    if (!attributes)
        return;
    if (key)
        json_open_object(out, key);
    json_add_raw(out, NULL, attributes);
    if (key)
        json_close_object(out);
}

void json_add_range_end(struct buffer *out, const char *key, uint64_t value, bool is_signed)
{
    json_add_integer(out, key, is_signed ? (int128_t)(int64_t)value : (int128_t)value);
}

void json_add_clock_key(struct buffer *out, const char *key, const struct ctf_schema *schema,
                        const struct clock *clock)
{
    struct buffer name = {0};
    put_clock_key(&name, schema, clock);
    if (!name.failed)
        json_add_text(out, key, name.data, name.size);
    out->failed |= name.failed;
    buffer_free(&name);
}
