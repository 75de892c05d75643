/*
 * A kernel event's format as an event class, and the recipe that turns its records into payloads.
 *
 * A record has its fields at fixed offsets, with padding. A dynamic field there is one word: the
 * size of its data in the upper half, and in the lower its offset, from the record's start or, if
 * it is relative, from the word's end.
 */
#ifndef SPUR_RECORD_KERNEL_FORMAT_H
#define SPUR_RECORD_KERNEL_FORMAT_H

#include "base/arena.h"
#include "base/error.h"
#include "tracer/core/classes.h"

/* Every record starts with its event's number, two bytes of flags and its thread. */
enum {
    RECORD_THREAD_OFFSET = 4,
    RECORD_HEADER_BYTES = 8,
    RECORD_NUMBERS = 1 << 16,
};

enum field_location {
    LOCATION_FIXED,
    LOCATION_DYNAMIC,
    LOCATION_RELATIVE,
    LOCATION_REST, /* from its offset to the record's end */
};

struct field_source {
    const char *name; /* the kernel's */
    enum field_location location;
    uint32_t offset_bytes;
    uint32_t size_bytes;
    /* The kernel has a whole unsigned register, of which the class shows the declared type. */
    bool is_register;
};

struct kernel_format {
    uint32_t number;
    uint32_t fixed_bytes; /* no record is shorter */
    uint32_t fields_left_out;
    struct class_description class;
    struct field_source sources[CLASS_MOST_FIELDS];
};

/* Where a field lies in a payload: after its count, and without a string's NUL. */
struct field_extent {
    uint32_t offset_bytes;
    uint32_t size_bytes;
};

/* The name in the trace of "SYSTEM:EVENT". NULL without memory. */
const char *format_name_event(const char *kernel_name, struct arena *arena);

/*
 * Takes the text of the event's file `format`. Names live in the arena. Without keeps_data, the
 * class lacks the fields that hold a program's data, and so no payload ever has them.
 */
bool format_parse(struct kernel_format *format, const char *kernel_name, const char *text,
                  bool keeps_data, struct arena *arena, struct spur_error *error);

static inline size_t format_most_payload_bytes(size_t record_bytes)
{
    return CLASS_MOST_FIELDS * (record_bytes + 2 * sizeof(uint64_t));
}

/* Returns the payload's size, or SIZE_MAX if the record does not fit its format. */
size_t format_convert(const struct kernel_format *format, const char *record, size_t record_bytes,
                      bool is_aligned, char *payload, struct field_extent *extents);

#endif
