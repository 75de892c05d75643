/*
 * The fast way past events. Most headers are one run, or a run and a variant whose usual option is
 * one; most bodies are a few runs with strings and sequences between. Such plans are reduced to
 * strides, which a tight loop follows without the machine. The loop accepts only sound events and
 * stops at anything else, so the machine alone deals with rare forms and finds every fault.
 */
#ifndef SPUR_FORMATS_CTF_DECODER_STRIDE_H
#define SPUR_FORMATS_CTF_DECODER_STRIDE_H

#include "base/bits.h"
#include "formats/ctf/decoder/plan.h"
#include "model/event.h"

enum {
    STRIDE_LONGEST_SEQUENCE =
        1 << 16 /* so that all of an event's stay within the limit on values */
};

/* An unsigned field that one word holds. A mask of 0 means that there is none. */
struct word_field {
    uint64_t mask;
    uint32_t offset_bits;
    uint32_t offset_bytes; /* the same, split */
    uint8_t first_bit;
    uint8_t shift; /* big-endian: 64 less the size */
    bool big_endian;
};

/* For a little-endian field of a run that starts on a byte. */
static ALWAYS_INLINE uint64_t load_field_on_byte(const struct word_field *field, const uint8_t *run)
{
    return load_le64(run + field->offset_bytes) >> field->first_bit & field->mask;
}

struct header_stride {
    bool usable;
    bool big_endian;
    uint32_t align_mask;
    uint32_t size_bits;
    struct word_field id;
    struct word_field time;
    struct range ids; /* those for which the header has this form */
};

enum stride_tail {
    TAIL_END,
    TAIL_NONE,
    TAIL_STRING,
    TAIL_SEQUENCE, /* as long as the latest length says */
};

/* A run, and what follows it. */
struct stride {
    uint32_t align_mask;
    uint32_t size_bits;
    uint32_t tail;
    uint32_t element_bits;
    struct word_field length;
};

/* What the loop needs of one event class. It repeats the first run, to save a dependent load. */
struct stride_entry {
    uint32_t align_mask;
    uint32_t size_bits;           /* UINT32_MAX, which never fits, leaves it to the machine */
    const struct stride *strides; /* NULL if that run is all */
    const struct event_class *class;
};

#define STRIDE_ENTRY_NONE ((struct stride_entry){.size_bits = UINT32_MAX})

struct stride_table {
    struct header_stride header;
    struct stride_entry *entries; /* by ID */
    const struct leap *leaps;     /* the same, or NULL */
    uint64_t count;
    bool has_second_strings; /* in some leap */
};

struct header_stride stride_from_header(const struct plan *plan);

/* Leaves *entry alone if the plan cannot be reduced. False without memory. */
bool stride_from_body(const struct plan *plan, const struct event_class *class, struct arena *arena,
                      struct stride_entry *entry);

struct stride_cursor {
    uintptr_t origin;
    uint64_t position;
    uint64_t end; /* less than 2^32 bits ahead */
    uint64_t ticks;
    uint64_t highest_ticks; /* not below ticks; the loop stops before passing it or going back */
    uint64_t offset_ns;     /* an event's time is set to this plus its ticks */
    const struct packet *packet;
};

/* Fills events from `next` up to `end` at most, and returns where it stopped. */
struct event *stride_over_events(const struct stride_table *table, struct stride_cursor *cursor,
                                 struct event *next, const struct event *end);

#endif
