/*
 * Heph writes a span when it ends, so a file is not in start order. Small keys are sorted instead
 * of the events: by start; on a tie, the longer first; then in file order.
 */
#ifndef SPUR_FORMATS_HEPH_ORDER_H
#define SPUR_FORMATS_HEPH_ORDER_H

#include "base/sorter.h"

struct heph_key {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint32_t size_bytes; /* of the packet, or 0 for a loss */
    uint32_t lost;       /* by a counter; 0 for a loss that an option tells */
};

#define HEPH_KEY_SIGN (UINT64_C(1) << 63)

static inline bool order_add(struct sorter *order, struct heph_key key, struct spur_error *error)
{
    /* The record is whichever of the last two members is not 0. */
    uint32_t *number = key.size_bytes ? &key.size_bytes : &key.lost;
    void *record =
        sorter_add(order,
                   (struct sort_key){0, sizeof *number, (int64_t)(key.start ^ HEPH_KEY_SIGN),
                                     ~key.end, key.offset << 1 | (key.size_bytes > 0)},
                   error);
    return record && memcpy(record, number, sizeof *number);
}

/* As sort_cursor_next(). */
static inline int order_next(struct sort_cursor *cursor, struct heph_key *key,
                             struct spur_error *error)
{
    struct sort_key found;
    const char *record;
    int status = sort_cursor_next(cursor, &found, &record, error);
    if (status > 0) {
        *key = (struct heph_key){(uint64_t)found.time ^ HEPH_KEY_SIGN, ~found.rank,
                                 found.order >> 1, 0, 0};
        memcpy(found.order & 1 ? &key->size_bytes : &key->lost, record, sizeof key->lost);
    }
    return status;
}

#endif
