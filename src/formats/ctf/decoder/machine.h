/* Runs plans over data. */
#ifndef SPUR_FORMATS_CTF_DECODER_MACHINE_H
#define SPUR_FORMATS_CTF_DECODER_MACHINE_H

#include "formats/ctf/decoder/plan.h"

struct slot {
    uint64_t value;
    bool absent;
};

/* What fields with a role have said. The last one decoded wins. */
struct roles {
    unsigned seen; /* CTF_ROLE_BIT()s */
    uint8_t size_bits[CTF_ROLE_COUNT];
    /* CTF_ROLE_CLOCK has the whole clock, with its wraps. A field that is not one number of up to
     * 64 bits gives its position. */
    uint64_t values[CTF_ROLE_COUNT];
    const uint8_t *uuid;
};

enum fault {
    FAULT_NONE,
    FAULT_OVERRUN, /* more data might mend this one */
    FAULT_NO_OPTION,
    FAULT_ABSENT_SOURCE,
    FAULT_NEGATIVE_LENGTH,
    FAULT_UNEVEN_VIEWS,
    FAULT_UNKNOWN_TYPE,
    FAULT_ORDER_CHANGE,
    FAULT_WIDE_INTEGER,
    FAULT_TOO_MANY_VALUES,
    FAULT_MEMORY,
};

/* Positions count bits from the start of the packet, as alignment does. */
struct machine {
    /* Where the packet's first byte would be. Only the bytes from position to end, and
     * READ_SLACK_BYTES more, need to be there; hence an integer and not a pointer. */
    uintptr_t origin;
    uint64_t position;
    uint64_t end;
    struct slot *slots;
    struct roles *roles;  /* for plans that take roles */
    struct arena *arena;  /* for plans that keep values */
    uint64_t values_left; /* bounds the work on arrays */
    bool last_big_endian;
    bool fault_is_signed;
    uint64_t fault_value; /* the selector, for FAULT_NO_OPTION */
};

static inline const uint8_t *byte_at(uintptr_t origin, uint64_t position)
{
    return (const uint8_t *)(origin + position / 8);
}

/* Leaves the position after the data. After a fault it means nothing. */
enum fault machine_run(struct machine *machine, const struct op *op, struct spur_value *frame);

/* Words the cause of a fault, and returns its error code. */
int machine_explain(const struct machine *machine, enum fault fault, char *out, size_t capacity);

#endif
