/*
 * Event classes whose declarations do not have the size of their events, as when a tracer has
 * gained a field. The fault shows in the next header. What is missing is found by trial, and is
 * believed if it mends the class's later events too. Each packet learns it anew, so that any can be
 * read alone.
 */
#ifndef SPUR_FORMATS_CTF_READER_MISFITS_H
#define SPUR_FORMATS_CTF_READER_MISFITS_H

#include "formats/ctf/decoder/program.h"

enum misfit_form {
    MISFIT_BYTES_AFTER,  /* or fewer, where a field too many is declared */
    MISFIT_BYTES_BEFORE, /* which differs only if the class has a string or a sequence */
    MISFIT_STRING_AFTER,
    MISFIT_STRING_WITHIN, /* after so many bytes */
};

struct misfit {
    const struct event_program *event;
    enum misfit_form form;
    int32_t bytes;
};

enum {
    MOST_MISFITS = 8,
    MOST_SURPLUS_BYTES = 64,
};

struct misfits {
    struct misfit items[MOST_MISFITS];
    unsigned count;
};

static inline const struct misfit *misfits_find(const struct misfits *misfits,
                                                const struct event_program *event)
{
    for (unsigned i = misfits->count; i > 0; i--)
        if (misfits->items[i - 1].event == event)
            return &misfits->items[i - 1];
    return NULL;
}

#endif
