/*
 * Passes events without a branch on their class. Where classes of different shapes follow each
 * other at random, the strides' branches are mispredicted and cost most of the time. A leap does
 * the same work for each: it looks for a NUL, loads a length, and adds what the class wants of
 * them. That is slower for events of fixed size, so stride.c chooses by what it has just seen.
 */
#ifndef SPUR_FORMATS_CTF_DECODER_LEAP_H
#define SPUR_FORMATS_CTF_DECODER_LEAP_H

#include "formats/ctf/decoder/stride.h"

/* An event of whole bytes, with at most a string or a sequence, and then one more string. */
struct leap {
    uint16_t probe_bytes;   /* where the string, or the sequence's length, is */
    uint16_t second_bytes;  /* where the other string is, if what comes first is empty */
    uint16_t has_no_string; /* 1 stands for a NUL at that place */
    uint16_t has_no_second;
    uint32_t fixed_bytes; /* with the strings' NULs. UINT32_MAX never fits */
    uint32_t element_bytes;
    uint64_t length_mask;
    const struct event_class *class;
};

/* Makes the leaps of a table whose entries are final, if any would help. False without memory. */
bool leap_compile(struct stride_table *table, struct arena *arena);

/* As stride_over_events(), but it also stops at other layouts, and near the end of the data. */
struct event *leap_over_events(const struct stride_table *table, struct stride_cursor *cursor,
                               struct event *next, const struct event *end);

#endif
