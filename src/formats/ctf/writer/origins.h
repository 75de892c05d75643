/*
 * Babeltrace merges only clocks that count from the epoch, or that are one and the same. So the
 * clocks of any other merge are written as if they counted from the epoch.
 */
#ifndef SPUR_FORMATS_CTF_WRITER_ORIGINS_H
#define SPUR_FORMATS_CTF_WRITER_ORIGINS_H

#include "formats/ctf/schema.h"
#include "model/writer.h"

enum origins {
    ORIGINS_KEPT,
    ORIGINS_LINED_UP,  /* by the user, so the epoch serves as their common one */
    ORIGINS_PRETENDED, /* and CTF_UNKNOWN_ORIGIN_ENTRY tells Spur the truth */
};

/* Babeltrace cannot merge streams that have a clock with ones that have none. */
void origins_warn_of_mix(const struct write_request *request);

enum origins origins_choose(const struct write_request *request);

#endif
