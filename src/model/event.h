/*
 * The one event model. An event is a few words that point into its batch; its fields are decoded
 * only when something asks for them.
 */
#ifndef SPUR_MODEL_EVENT_H
#define SPUR_MODEL_EVENT_H

#include "model/notice.h"
#include "model/type.h"

enum scope {
    SCOPE_PACKET_CONTEXT,
    SCOPE_COMMON_CONTEXT,
    SCOPE_SPECIFIC_CONTEXT,
    SCOPE_PAYLOAD,
    SCOPE_COUNT,
};

/* Levels are LTTng's: syslog's 0 to 6, then eight shades of debug. */
enum {
    NO_LEVEL = -1,
    SYSLOG_DEBUG = 7,
    HIGHEST_LEVEL = 14,
};

/* The index of a class that lives only as long as one event's batch, so nothing may be kept for it.
 */
enum {
    OWN_CLASS_INDEX = 0
};

/* A span is recorded as two events. */
enum phase {
    PHASE_WHOLE,
    PHASE_BEGIN, /* with the context and the fields */
    PHASE_END,   /* its class has no fields */
};

/* NULL for PHASE_WHOLE. */
static inline const char *phase_name(enum phase phase)
{
    return phase == PHASE_BEGIN ? "begin" : phase == PHASE_END ? "end" : NULL;
}

/* What a tracepoint's source code says of its events. Any part may be zero. */
struct annotations {
    enum phase phase;
    uint32_t line;
    const char *file;
    const char *function;
    const char *format;      /* printf's, which the payload's values fill in order */
    const char *state_rules; /* one a line, each as after the "=>" of a file of rules */
    const char *meanings;    /* of the payload's members, by place: "0:counter,2:q15,3:complex" */
    bool is_counter;         /* its fields are measurements, whatever their names */
};

/* What follows that place's colon, or "". */
static inline const char *annotations_meaning(const struct annotations *annotations, uint32_t place)
{
    for (const char *at = annotations->meanings; at; at = strchr(at, ',')) {
        char *end;
        at += *at == ',';
        if (strtoul(at, &end, 10) == place && end > at && *end == ':')
            return end + 1;
    }
    return "";
}

static inline bool annotations_mean(const struct annotations *annotations, uint32_t place,
                                    const char *word)
{
    const char *meaning = annotations_meaning(annotations, place);
    return strcspn(meaning, ",") == strlen(word) && strncmp(meaning, word, strlen(word)) == 0;
}

/* As "FILE:LINE FUNCTION". NULL if neither is known, and without memory. */
static inline const char *annotations_place(const struct annotations *annotations,
                                            struct arena *arena)
{
    const char *function = annotations->function;
    if (!annotations->file)
        return function;
    return arena_printf(arena, "%s:%u%s%s", annotations->file, (unsigned)annotations->line,
                        function ? " " : "", function ? function : "");
}

struct cell;
struct event;
struct event_class;
struct run;
struct series;
struct word_place;

/* Fills in a series for each value of the frame: see model/run.h. False without memory. */
typedef bool run_decoder(const struct event_class *class, const struct run *run,
                         struct series *series, struct arena *arena);

struct event_class {
    /*
     * Fills frame, which has room for frame_size values. It starts with the members of the common
     * context, the specific context and the payload, in that order. Whatever else they need comes
     * from the arena or the event's batch. Any thread may call it.
     */
    bool (*decode)(const struct event *event, struct spur_value *frame, struct arena *arena,
                   struct spur_error *error);
    run_decoder *decode_run; /* or NULL */
    /* Or NULL. See class_narrow; `wanted` has a flag for each value of the frame. */
    const struct event_class *(*narrow)(const struct event_class *class, const bool *wanted,
                                        struct arena *arena);
    /* Or NULL. See word_place_find; `index` is that of a value of the frame. */
    bool (*locate)(const struct event_class *class, uint32_t index, struct word_place *word);
    /* Or NULL. Fills in a zeroed cell for each value of the frame, and says whether it could. */
    bool (*lay_out)(const struct event_class *class, struct cell *cells);
    uint32_t frame_size;
    uint32_t index; /* among the classes of all inputs, for tables of what was compiled for each */
    const char *name; /* or NULL */
    uint64_t id;
    uint64_t stream_class_id;
    int level;
    const char *emf_uri;                         /* or NULL */
    const struct spur_type *scopes[SCOPE_COUNT]; /* structures; NULL where there is no such scope */
    struct annotations annotations;
    const struct trace *trace;
    /* Where each of these ends in the frame, after the payload; 0 if its events have none. */
    uint32_t duration_end; /* unsigned nanoseconds */
    uint32_t message_end;  /* a string: the format string, filled in */
    uint32_t thread_end;   /* signed, or null: the thread, where no field tells it */
    uint32_t annex_end;    /* what only a writer of the trace's own family of formats can use */
    /* Only a derived class has the rest: see model/derivation.h. */
    bool is_derived;
    bool is_system_call;                /* folded from one's entry and exit */
    const char *begin_name;             /* of the record that a span was folded from */
    uint32_t thread_name_end;           /* a string, or null */
    uint32_t unpaired_end;              /* the values of enum unpaired_part */
    uint32_t first_end_field;           /* in the frame */
    const struct spur_type *end_fields; /* what a span keeps of its end; or NULL */
};

/* What a run of events in one batch shares. */
struct packet {
    const struct stream *stream;
    const struct spur_value *context; /* the members of SCOPE_PACKET_CONTEXT */
    int64_t process_instance;         /* tells processes of one number apart; 0 if nothing does */
    uintptr_t origin; /* the address of position 0, if its classes can locate words */
};

/* A bit of a process_instance: its numbers are not those that the trace's kernel events have. */
#define INSTANCE_IN_NAMESPACE (INT64_C(1) << 62)

/* An event, or a notice at its place among them. */
struct event {
    int64_t time_ns;
    uint64_t ticks;
    const struct event_class *class; /* NULL for a notice */
    const struct packet *packet;     /* NULL for a notice */
    union {
        uint64_t position;               /* where the format finds the fields */
        const struct spur_value *values; /* or the values themselves: see shapes.h */
        const void *derived;             /* or what a query made of another event */
        const struct notice *notice;
    };
};

static inline uint32_t scope_size(const struct event_class *class, enum scope scope)
{
    return class->scopes[scope] ? class->scopes[scope]->member_count : 0;
}

/* Takes one of the class's *_end members. NULL if the event has no such value. */
static inline const struct spur_value *frame_extra(const struct spur_value *frame, uint32_t end)
{
    return end ? &frame[end - 1] : NULL;
}

static inline const struct spur_value *frame_payload(const struct event_class *class,
                                                     const struct spur_value *frame)
{
    return frame + scope_size(class, SCOPE_COMMON_CONTEXT) +
           scope_size(class, SCOPE_SPECIFIC_CONTEXT);
}

/* How much of its name is left without the "_begin" or "_end" of a span's record. */
static inline size_t span_name_size(const struct event_class *class)
{
    const char *name = class->name ? class->name : "", *suffix = strrchr(name, '_'),
               *phase = phase_name(class->annotations.phase);
    return phase && suffix && suffix > name && strcmp(suffix + 1, phase) == 0
               ? (size_t)(suffix - name)
               : strlen(name);
}

static inline int syslog_level(const struct event_class *class)
{
    return MIN(class->level, SYSLOG_DEBUG);
}

#endif
