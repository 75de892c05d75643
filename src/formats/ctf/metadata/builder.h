/*
 * What the parsers of all dialects share while they work: messages with positions, interned names,
 * and the classes declared so far. A parser fills a builder, then has it compiled (compile.h).
 * Every function that returns false or NULL has reported why, unless it only looks something up.
 */
#ifndef SPUR_FORMATS_CTF_METADATA_BUILDER_H
#define SPUR_FORMATS_CTF_METADATA_BUILDER_H

#include "base/table.h"
#include "formats/ctf/schema.h"
#include "model/limits.h"
#include "model/notice.h"

/* An interned name, and all that it stands for. Equal names have the same symbol. */
struct symbol {
    const char *text; /* in the schema's arena */
    size_t size;
    const struct draft *alias;
    struct clock *clock;
    struct callsite *callsite; /* TSDL: of the events with this name */
    struct symbol *bare;       /* TSDL: the name without its first underscore, once it was needed */
    uint32_t entry;            /* its position in the environment, plus 1; or 0 */
    uint16_t alias_level;      /* TSDL: of the lexical scope that declares the alias */
    uint8_t keyword;           /* TSDL: an enum tsdl_keyword */
};

/* Here and below, `at` is an offset in the text. The drafts of absent scopes are NULL. */
struct draft_stream {
    struct ctf_stream_class class;
    const struct draft *packet_context;
    const struct draft *event_header;
    const struct draft *common_context;
    uint32_t at;
    const void *tags;            /* the dialect's own */
    uint32_t event_header_roles; /* set by compiling */
};

struct draft_event {
    struct ctf_event_class class;
    const struct draft *specific_context;
    const struct draft *payload;
    const void *tags;
    uint64_t stream_id;
    uint32_t at;
    bool has_stream_id;
};

/* How many line ends come before a place in the text, and how many characters since the last. */
struct text_place {
    uint32_t line_ends;
    uint32_t characters;
};

enum {
    TEXT_MARK_COUNT = 256
};

struct builder {
    struct ctf_schema *schema; /* with its text */
    const char *path;
    struct notices *warnings;
    struct spur_error *error;
    bool failed; /* the first error is the one that is kept */
    uint32_t fault_at;
    unsigned warning_count;
    unsigned breach_count;
    /* Evenly spaced places, so that each message need not count lines from the start. */
    struct text_place marks[TEXT_MARK_COUNT];
    uint32_t last_mark;

    struct arena scratch; /* for all that the schema does not keep */
    struct table symbols;
    struct table members; /* of long member lists */

    const struct draft *packet_header;
    uint32_t packet_header_roles; /* set by compiling */
    VECTOR(struct environment_entry) environment;
    VECTOR(struct clock *) clocks;
    VECTOR(struct draft_stream) streams;
    VECTOR(struct draft_event) events;
};

/* Frees all but the schema. */
void builder_free(struct builder *builder);

COLD void builder_report(struct builder *builder, int code, uint32_t at, const char *format, ...)
    PRINTF_LIKE(4, 5);
COLD void builder_report_memory(struct builder *builder);
/* The format is the topic by which repeats are summed up, so it should be a literal. */
COLD void builder_warn(struct builder *builder, uint32_t at, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The same for what the specification forbids, though it leaves the rest of the trace readable. */
COLD void builder_note_breach(struct builder *builder, uint32_t at, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* For "return reject(builder, at, format, ...)". Macros, so that analysers see the false. */
#define reject_as(...) (builder_report(__VA_ARGS__), false)
#define reject(builder, ...) reject_as(builder, SPUR_EINVALID, __VA_ARGS__)
#define reject_memory(builder) (builder_report_memory(builder), false)

/* Passes on the result of an allocation, and reports if it failed. */
static inline void *builder_checked(struct builder *builder, void *memory)
{
    if (UNLIKELY(!memory))
        builder_report_memory(builder);
    return memory;
}

#define SCRATCH_NEW(builder, type) \
    ((type *)builder_checked(builder, ARENA_NEW(&(builder)->scratch, type)))
#define SCHEMA_ARRAY(builder, type, count) \
    ((type *)builder_checked(builder, ARENA_ARRAY(&(builder)->schema->arena, type, count)))

struct symbol *builder_intern(struct builder *builder, const char *text, size_t size);

/* These copy into the schema's arena. */
const char *builder_string(struct builder *builder, const char *text, size_t size);
const char *builder_uuid_text(struct builder *builder, const uint8_t uuid[CTF_UUID_BYTES]);

/* False, without a report, unless the text is 8-4-4-4-12 hexadecimal digits. */
bool uuid_from_text(const char *text, uint8_t uuid[CTF_UUID_BYTES]);

/* Adds ticks, which may be negative or whole seconds, to a clock that has only its offset_s. */
bool builder_offset_clock(struct builder *builder, uint32_t at, struct clock *clock,
                          int128_t ticks);

/* A repeated name takes the later value, with a warning. The text must be the schema's. */
bool builder_set_text(struct builder *builder, uint32_t at, struct symbol *name, const char *text);
bool builder_set_integer(struct builder *builder, uint32_t at, struct symbol *name, int128_t value);

/* Copies the clock, and makes the key stand for it. */
bool builder_add_clock(struct builder *builder, uint32_t at, struct symbol *key,
                       const struct clock *clock);
/* Adds the 1 GHz clock of timestamps that name none. */
struct clock *builder_imply_clock(struct builder *builder, uint32_t at);
bool builder_add_stream(struct builder *builder, const struct draft_stream *stream);
bool builder_add_event(struct builder *builder, const struct draft_event *event);

struct json_value;

/* From its attributes in Spur's namespace, which may be NULL, or else from its URI. */
bool builder_annotate(struct builder *builder, const struct json_value *own_attributes,
                      struct ctf_event_class *class);

#endif
