/*
 * What the four decoders share. A decoder feeds names and values to the builder, which knows where
 * in a file the events stand, and leaves each as a list of items for the scanner.
 */
#ifndef SPUR_FORMATS_MODMED_READER_H
#define SPUR_FORMATS_MODMED_READER_H

#include "base/json.h"
#include "formats/modmed/trace.h"
#include "model/window.h"

enum {
    MOST_TITLE_LINES = 8,
    MOST_CARRIED_ITEMS = 1 << 16,
    /* Errors and warnings that one step may add to a batch, each, besides one that ends the file.
     */
    NOTICES_A_STEP = 6,
    /* A value's nesting is counted from an argument: the wrapper, _events, the event and _args. */
    MOST_LEVELS = LIMIT_NESTING_DEPTH + 4,
};

enum step {
    STEP_MORE,  /* inside a value */
    STEP_EVENT, /* reader.items is an event, whose null items are still there */
    STEP_OTHER, /* something else is complete */
};

enum gravity {
    FAULT_HABIT,  /* a warning for a check, once in a file */
    FAULT_ADVICE, /* a warning for a check */
    FAULT_ODDITY, /* a warning */
    FAULT_BREACH, /* an error for a check, else a warning */
    FAULT_SPOILS, /* an error that costs the event */
    FAULT_SKIPS,  /* an error that says what it costs */
    FAULT_DAMAGE, /* an error that stops the reader until its decoder has called resync() */
    FAULT_ENDS,   /* an error that costs the rest of the file */
    FAULT_LIMIT,  /* the same, at a limit */
};

/* In CBOR the line is 0 and the column is the byte offset. */
struct place {
    uint64_t line;
    uint64_t column;
};

struct level {
    struct item key; /* of the record or sequence itself */
    size_t first_item;
    bool is_record;
};

struct reader {
    struct modmed_trace *trace;
    struct window window;
    bool is_strict;
    bool has_ended;
    bool lacks_memory;
    struct place here;
    VECTOR(const char *) habits; /* that have been reported */
    struct side_items *side;     /* where the items beside the events go, or NULL */

    /* For reading on after damage. */
    struct place kept_place;  /* of window.kept_offset, the end of the last whole event */
    const char *damage_topic; /* from FAULT_DAMAGE until it is reported */
    struct spur_error damage;
    uint64_t resumed_end; /* past the start of the event at which it last went on */
    uint64_t tried_bytes;
    bool has_doubts;     /* some values may be doubtful_value() */
    bool follows_damage; /* no event has shown its time since */

    uint64_t step_count;
    uint64_t restating_step; /* the latest that was let repeat what it could leave out */

    struct batch *batch;
    int64_t time_ns; /* of the latest event, and so of notices */
    /* Of the present step. */
    unsigned notice_counts[2];
    bool is_spoilt;
    size_t text_bytes;
    size_t value_count;

    item_list items; /* of all open levels */
    /* What later events may repeat. The scanner moves it from each batch into the next. */
    item_list carried;
    struct namesakes namesakes;
    struct item key; /* of the value to come */
    struct place event_place;
    bool has_events;       /* their sequence has begun */
    unsigned events_depth; /* inside that sequence; else 0 */
    unsigned depth;
    struct level levels[MOST_LEVELS];
};

struct decoder {
    void *(*open)(struct reader *reader); /* NULL without memory */
    enum step (*step)(void *state);       /* STEP_MORE only if the reader has ended */
    void (*close)(void *state);
};

extern const struct decoder json_decoder, tsv_decoder, xml_decoder, cbor_decoder;

/* The format is the topic by which repeats are summed up. The place is reader.here. */
void reader_report(struct reader *reader, enum gravity gravity, const char *format, ...)
    PRINTF_LIKE(3, 4) COLD;
/* Also for a reader that has ended. */
void reader_warn_at(struct reader *reader, struct place place, const char *format, ...)
    PRINTF_LIKE(3, 4) COLD;
void reader_report_error(struct reader *reader, const struct spur_error *error) COLD;

/* Reports what FAULT_DAMAGE has held back, and ends the reader unless it goes on at reader.here. */
void reader_report_damage(struct reader *reader, struct place place, bool goes_on) COLD;

/* Stands for a value that damage may have changed. */
struct spur_value doubtful_value(void);
bool value_has_doubt(const struct spur_value *value);

/* For a place where events are missing, which may have set any item from `first` on. */
void reader_doubt_carried(struct reader *reader, size_t first);

/* For a value that could have been left out. Whether it is one of a rare event that has all. */
bool reader_is_restating(struct reader *reader);

static inline void reader_keep_from(struct reader *reader, uint64_t offset, struct place place)
{
    reader->window.kept_offset = offset;
    reader->kept_place = place;
}

/* Ends the reader unless `has_memory`, which it returns. */
static inline bool reader_needs(struct reader *reader, bool has_memory)
{
    if (UNLIKELY(!has_memory))
        reader->lacks_memory = reader->has_ended = true;
    return has_memory;
}

/* Advances the window, or ends the reader. */
bool reader_advance(struct reader *reader);

/* Copies bytes into the batch, as a value of that kind. On failure it ends the reader. */
struct spur_value reader_keep(struct reader *reader, enum spur_kind kind, const void *bytes,
                              size_t size);

/* False if the text spells no number. */
bool reader_take_number(struct reader *reader, const char *text, size_t size,
                        struct spur_value *value);

/* Gives items that share a name the spelling of the first. */
void reader_unify_names(struct reader *reader, struct item *items, size_t count);

void build_name(struct reader *reader, const char *text, size_t size);
void build_open(struct reader *reader, bool is_record);
enum step build_close(struct reader *reader);
enum step build_outer_value(struct reader *reader, const struct spur_value *value);

static ALWAYS_INLINE enum step build_value(struct reader *reader, struct spur_value value)
{
    item_list *items = &reader->items;
    if (UNLIKELY(reader->depth <= MAX(reader->events_depth, 1u) ||
                 ++reader->value_count > LIMIT_EVENT_VALUES))
        return build_outer_value(reader, &value);
    const struct item *key = &reader->key;
    reader_needs(reader,
                 VECTOR_PUSH(items, (struct item){key->name, key->name_size, key->role, value}));
    return STEP_MORE;
}

/* Whether the next value belongs to the event's own item of that role. */
static inline bool reader_expects(const struct reader *reader, enum item_role role)
{
    return reader->key.role == role && reader->depth == reader->events_depth + 1 &&
           reader->events_depth;
}

/* False if the text is not JSON. The reader must be inside an event. */
bool json_read_cell(struct reader *reader, const char *text, size_t size, struct spur_value *value);

/* Whether a line names the columns of a trace, even if it lacks some or has the wrong separator. */
bool tsv_is_name_line(const char *line, size_t size);

#endif
