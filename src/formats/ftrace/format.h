/*
 * A kernel event's format as an event class, and the recipe that turns its records into payloads.
 *
 * A record has its fields at fixed offsets, with padding. A dynamic field there is one word: the
 * size of its data in the upper half, and in the lower its offset, from the record's start or, if
 * it is relative, from the word's end.
 */
#ifndef SPUR_FORMATS_FTRACE_FORMAT_H
#define SPUR_FORMATS_FTRACE_FORMAT_H

#include "base/arena.h"
#include "base/bits.h"
#include "base/error.h"
#include "model/meaning.h"
#include "tracer/core/classes.h"

/* Every record starts with its event's number, two bytes of flags and its thread. */
enum {
    RECORD_FLAGS_OFFSET = 2,
    RECORD_THREAD_OFFSET = 4,
    RECORD_HEADER_BYTES = 8,
    RECORD_NUMBERS = 1 << 16,
    KERNEL_MOST_FIELDS = 40,
    KERNEL_LEVEL = 6, /* info, since the kernel gives its events no levels */
};

static inline enum execution_mode record_mode(const char *record)
{
    /* Some kernels give a uprobe a count of preemptions of -1, which sets every flag. */
    return (record[RECORD_FLAGS_OFFSET + 1] & 0xF) == 0xF
               ? EXECUTION_THREAD
               : mode_of_flags((uint8_t)record[RECORD_FLAGS_OFFSET]);
}

/* How Spur names a recording's instance of ftrace, and the group of its probes. */
#define INSTANCE_PREFIX "spur_"

enum {
    INSTANCE_NAME_DIGITS = 12,
    INSTANCE_NAME_BYTES = sizeof INSTANCE_PREFIX + INSTANCE_NAME_DIGITS,
};

/* The one whose kernel wrote the records. */
struct kernel_machine {
    uint8_t long_bytes;
    bool is_big_endian;
};

#define THIS_MACHINE ((struct kernel_machine){sizeof(long), __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__})

static inline uint64_t machine_load(struct kernel_machine machine, const void *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return machine.is_big_endian ? be64toh(word) >> (64 - 8 * size) : le64toh(word);
}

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
    struct kernel_machine machine;
    uint32_t number;
    uint32_t fixed_bytes; /* no record is shorter */
    uint32_t fields_left_out;
    struct class_description class;
    struct field_source sources[KERNEL_MOST_FIELDS];
};

/* Where a field lies in a payload: after its count, and without a string's NUL. */
struct field_extent {
    uint32_t offset_bytes;
    uint32_t size_bytes;
};

/* Whether a system of events, given as "SYSTEM" or "SYSTEM:EVENT", is some recording's probes. */
bool format_is_probe_group(const char *name);

/* The name in the trace of "SYSTEM:EVENT". NULL without memory. */
const char *format_name_event(const char *kernel_name, struct arena *arena);

/*
 * Takes the text of the event's file `format`. Names live in the arena. Without keeps_data, the
 * class lacks the fields that hold a program's data, and so no payload ever has them.
 */
bool format_parse(struct kernel_format *format, const char *kernel_name, const char *text,
                  struct kernel_machine machine, bool keeps_data, struct arena *arena,
                  struct spur_error *error);

/* Finds a field's data in a record of at least fixed_bytes. False if it runs past the end. */
bool format_locate(const struct kernel_format *format, size_t field, const char *record,
                   size_t record_bytes, struct field_extent *data);

static inline size_t format_most_payload_bytes(size_t record_bytes)
{
    return sizeof(uint64_t) + KERNEL_MOST_FIELDS * (record_bytes + 2 * sizeof(uint64_t));
}

/* For THIS_MACHINE. The execution mode comes first. Returns the payload's size, or SIZE_MAX if the
 * record does not fit its format.
 */
size_t format_convert(const struct kernel_format *format, const char *record, size_t record_bytes,
                      bool is_aligned, char *payload, struct field_extent *extents);

#endif
