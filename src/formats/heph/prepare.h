/* An event as Heph's format has it, but for the head, which depends on the events before. */
#ifndef SPUR_FORMATS_HEPH_PREPARE_H
#define SPUR_FORMATS_HEPH_PREPARE_H

#include <endian.h>

#include "formats/heph/counters.h"
#include "model/writer.h"

enum {
    MOST_COUNT = UINT16_MAX
};

struct ids {
    struct stream_owner stream;
    uint64_t substream;
    bool is_of_thread;                               /* the stream stands for one */
    const struct spur_value *span_id, *doubt, *call; /* if they have been written already */
};

/* The event's name and attributes follow it. */
struct prepared_event {
    const struct stream *stream;
    int64_t time_ns;
    uint64_t duration_ns;
    bool is_task;
    struct ids ids;
};

/* As open_preparer in struct writer. */
struct preparer *heph_preparer_open(const struct write_request *request, struct notices *warnings);

static inline void put_number(struct buffer *out, uint64_t number, size_t size)
{
    uint64_t bytes = htobe64(number);
    buffer_append(out, (const char *)(&bytes + 1) - size, size);
}

/* Writes as much of valid text as a string holds, and returns how much that was. */
static inline size_t put_string(struct buffer *out, const char *text, size_t size)
{
    size_t used = MIN(size, (size_t)MOST_COUNT);
    while (used < size && (text[used] & 0xC0) == 0x80)
        used--;
    put_number(out, used, 2);
    buffer_append(out, text, used);
    return used;
}

#endif
