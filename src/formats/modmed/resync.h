/* Finds the next whole event after damage, in the encodings that nest. */
#ifndef SPUR_FORMATS_MODMED_RESYNC_H
#define SPUR_FORMATS_MODMED_RESYNC_H

#include "formats/modmed/reader.h"

/* What some bytes are, if they are taken to stand in the sequence of events. */
struct trial {
    const char *bytes;
    size_t size;
    bool is_last; /* the file ends with them */

    size_t record_count; /* of whole ones */
    size_t records_end;
    bool starts_with_event;
    size_t stop;    /* how far they were read */
    bool is_sound;  /* they had no fault */
    bool is_nested; /* what follows the records shows that they are a part of some event */
};

/* Takes a bit for each of its items' roles. Returns whether the trial should go on. */
bool trial_add_record(struct trial *trial, size_t end, uint32_t roles, uint32_t needed_roles);

/*
 * For a reader that FAULT_DAMAGE has stopped at that offset of the window's text. Reports the
 * damage. If an event follows, the window and reader.here are left at it, and the reader goes on
 * as if its sequence had just begun.
 */
bool resync(struct reader *reader, uint64_t fault_offset,
            void (*try_bytes)(void *state, struct trial *trial), void *state);

#endif
