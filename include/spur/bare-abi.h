/*
 * What the macros compile to on bare metal. Programs do not use these names themselves. The host
 * reads the records and the label, in the target's byte order, so their layouts never change.
 *
 * The linker script gathers the section spur_classes, which need not be loaded:
 *
 *     | struct spur_bare_target | records, with zeros between them | SPUR_BARE_END | labels |
 *
 *     a record: | struct spur_bare_record | a struct spur_bare_field for each | texts |
 *
 * An event's ID is the offset of its record, in units of SPUR_BARE_ID_BYTES. Texts end with a NUL:
 *
 *     an event or half of a span: its name, and those of its fields
 *     a log statement: its file, its arguments as they were written, and its format
 *     a state rule: the event's name, and the rule
 */
#ifndef SPUR_BARE_ABI_H
#define SPUR_BARE_ABI_H

#include "tracer-abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SPUR_BARE_MAGIC "\177SpurFW"
#define SPUR_BARE_END 0xFFFFFFFFu
#define SPUR_BARE_LABEL 0xB5A7C3E1u

enum {
    SPUR_BARE_VERSION = 1,
    SPUR_BARE_ID_BYTES = 4,
    SPUR_BARE_STATE_RULE = 0x80, /* in place of a role */
    SPUR_BARE_LEAST_PACKET_BYTES = 128,
    SPUR_BARE_MOST_PACKET_BYTES = 32768
};

struct spur_bare_target {
    char magic[8];
    uint8_t version;
    uint8_t is_big_endian;
    uint8_t pointer_bytes;
    uint8_t is_aligned;
    uint32_t core_count;
    uint32_t packet_count;
    uint32_t packet_bytes;
    uint64_t clock_hz;
    const struct spur_bare_target *self; /* by which the other addresses are understood */
};

struct spur_bare_record {
    uint32_t size_bytes; /* with the fields and texts */
    uint8_t role;
    uint8_t level;
    uint8_t field_count;
    uint8_t reserved;
    uint32_t line;
};

struct spur_bare_field {
    uint8_t shape;
    uint8_t scalar;
    uint8_t meaning;
    uint8_t fraction_bits;
    uint32_t count;
    const char *label_names;
    const void *label_values;
};

/* It lies just before a core's packets, and by it they are found in an image of memory. */
struct spur_bare_label {
    uint32_t magic[2]; /* SPUR_BARE_LABEL and its complement */
    /* The events lost are the sum of these, which wrap. */
    uint32_t dropped; /* for want of room */
    uint32_t refused; /* because they interrupted the tracer */
} __attribute__((aligned(8)));

/* All but the label is the tracer's own. */
struct spur_bare_ring {
    char *payload; /* of the event that is being written */
    char *open;    /* NULL before the first event */
    uintptr_t interrupts;
    uint32_t next_bits;
    uint32_t open_slot;
    uint32_t closed_count; /* of packets that have not been released */
    uint8_t is_busy;
    uint8_t is_lent;
    uint8_t owes_flush;
    uint32_t task;
    uint64_t event_ticks; /* the time that a reader has after the last event */
    struct spur_bare_label label;
};

struct spur_bare_port {
    uint64_t clock_mask;
    char *rings;
    uint32_t ring_bytes;
    uint32_t core_count;
    uint32_t packet_count;
    uint32_t packet_bytes;
    uint32_t overwrites;
};

/* Files that disagree on the layout then fail to link. */
#if defined(SPUR_ALIGNED_FIELDS) && SPUR_ALIGNED_FIELDS
#define SPUR_BARE_ALIGNS_ 1
#define spur_bare_the_port spur_bare_the_aligned_port
#define spur_bare_reserve_any spur_bare_reserve_any_aligned
#define spur_bare_reserve spur_bare_reserve_aligned
#else
#define SPUR_BARE_ALIGNS_ 0
#endif

extern const struct spur_bare_port spur_bare_the_port;

/* The linker scripts define these. */
extern const char spur_bare_classes[];
extern const char spur_bare_classes_short[];  /* the IDs before it fit a short header */
extern const char spur_bare_classes_loaded[]; /* what lies before it is in flash: all or nothing */
extern const char spur_bare_classes_end[];
extern const uint32_t spur_bare_build_id[];

/* Returns NULL if the event is lost. Otherwise interrupts are masked until the commit. */
struct spur_bare_ring *spur_bare_reserve(const void *, size_t /* of the payload */);
struct spur_bare_ring *spur_bare_reserve_any(const void *record, size_t payload_bytes);
void spur_bare_commit(struct spur_bare_ring *ring);

/* Stores the text and a NUL, and no other NUL even if an interrupt has shortened it. */
void spur_bare_store_string(char *place, const char *text, size_t size_bytes);

void spur_bare_end_span(struct spur_span *span);

/* A log statement has two bits for each value, from the lowest. */
enum spur_bare_kind {
    SPUR_BARE_NONE,
    SPUR_BARE_NARROW,
    SPUR_BARE_WIDE,
    SPUR_BARE_POINTER
};

/* Each value is at the start of its word. `texts` has a bit for each that is a string. */
void spur_bare_log(const void *record, const uint64_t *values, uint32_t kinds, uint32_t texts);
/* Where the compiler could not tell the strings. */
void spur_bare_log_by(const void *record, const uint64_t *values, uint32_t kinds,
                      const char *format);

#ifdef __cplusplus
}
#endif

#endif
