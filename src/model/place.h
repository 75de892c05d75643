/* Where the events of a class have a value, and which values tell who made an event. */
#ifndef SPUR_MODEL_PLACE_H
#define SPUR_MODEL_PLACE_H

#include "model/event.h"

/* A zeroed one is nowhere. */
struct place {
    const struct spur_type *type; /* as declared */
    uint32_t index;
    bool in_packet; /* else in the frame */
};

enum {
    IN_CONTEXT =
        1 << SCOPE_PACKET_CONTEXT | 1 << SCOPE_COMMON_CONTEXT | 1 << SCOPE_SPECIFIC_CONTEXT,
    IN_PAYLOAD = 1 << SCOPE_PAYLOAD,
    IN_END = 1 << SCOPE_COUNT, /* of a folded span */
};

/*
 * Finds a member of the given scopes: in the payload first, then in the contexts in order, then in
 * the end. Of those that have the name, it passes over `namesakes`.
 */
struct place place_of_name(const struct event_class *class, unsigned scopes, const char *name,
                           uint32_t namesakes);

/* Takes one of the class's *_end members. */
struct place place_of_extra(uint32_t end, enum spur_kind kind);

/* NULL for nowhere. A variant gives its chosen value. */
static inline const struct spur_value *place_value(struct place place,
                                                   const struct spur_value *packet_context,
                                                   const struct spur_value *frame)
{
    if (!place.type)
        return NULL;
    const struct spur_value *value = &(place.in_packet ? packet_context : frame)[place.index];
    while (UNLIKELY(value->kind == SPUR_KIND_VARIANT))
        value = value->as.items;
    return value;
}

/*
 * Returns a class to decode the events with, of which only the frame's values at these places can
 * be used. It is the class itself if that is no slower, and NULL without memory.
 */
const struct event_class *class_narrow(const struct event_class *class, const struct place *places,
                                       size_t count, struct arena *arena);

/* A context in which a span's two records have one number, which no other open span has. */
#define SPAN_ID_CONTEXT "span_id"
/* A context of a record that must not pair. It is how many doubtful pairs it counts for. */
#define SPAN_DOUBT_CONTEXT "span_doubt"
/* A context of a tagged record that pairs only with one of its own name. */
#define SPAN_BY_NAME_CONTEXT "span_by_name"
/* A context of a span that was a system call, which its name alone does not tell. */
#define SPAN_CALL_CONTEXT "span_system_call"
/* A context of a span that may end past a cut, so its end tells nothing of the rest. */
#define SPAN_CUT_CONTEXT "span_past_cut"
/* A span that does not nest is written as a task of its own, far from programs' numbers. */
#define SUBSTREAM_CONTEXT "substream_id"
#define FIRST_LONE_SUBSTREAM (UINT64_C(1) << 52)

/* Whether an event was made by a thread or by an interrupt: as Spur tells it, and as ftrace does.
 */
#define MODE_CONTEXT "execution_mode"
#define FLAGS_CONTEXT "common_flags"

/* Each tracer has its own names for these. */
enum owner_part {
    OWNER_PROCESS,
    OWNER_THREAD,
    OWNER_SUBSTREAM, /* a coroutine or task within the thread */
    OWNER_THREAD_NAME,
    OWNER_CPU,
    OWNER_NAMESPACE, /* of process numbers */
    OWNER_PARTS,
};

struct place place_of_owner(const struct event_class *class, enum owner_part part);

enum {
    PROCESS_NOT_TOLD = -1
};

/* Whether Spur recorded the kernel's events into it. Their process is PROCESS_NOT_TOLD. */
bool trace_has_kernel_events(const struct trace *trace);

/* The process of a trace that has only one, or -1. */
int64_t trace_process(const struct trace *trace);

/* An integer itself, also in text, a hash of other text, and `otherwise` for NULL or anything else.
 */
int64_t owner_number(const struct spur_value *value, int64_t otherwise);

/* Whether a member of that type goes by MODMED's rules of equality. */
bool class_is_loose_at(const struct event_class *class, const struct spur_type *type);

#endif
