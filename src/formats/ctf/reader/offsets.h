/*
 * Tracers of one boot share a clock, and each measures that clock's offset from the epoch by
 * itself. If the date was set in between, the offsets differ, and the same tick would get two
 * times.
 */
#ifndef SPUR_FORMATS_CTF_READER_OFFSETS_H
#define SPUR_FORMATS_CTF_READER_OFFSETS_H

#include "formats/ctf/schema.h"
#include "model/notice.h"

struct offset_claim {
    struct ctf_schema *schema; /* or NULL */
    const char *path;
    int64_t shift_ns; /* the user's; traces that were lined up by hand are left so */
    int64_t moved_ns; /* the result */
};

/* Gives the clocks of one UUID one offset, where theirs are over a millisecond apart. */
bool offsets_reconcile(struct offset_claim *claims, size_t count, struct notices *notices);

#endif
