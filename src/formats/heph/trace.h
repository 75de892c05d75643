/* An open Heph file. */
#ifndef SPUR_FORMATS_HEPH_TRACE_H
#define SPUR_FORMATS_HEPH_TRACE_H

#include "formats/heph/heph.h"
#include "formats/heph/order.h"
#include "model/file_trace.h"

struct heph_trace {
    struct file_trace file;
    struct sorter order;
    uint64_t epoch_ns;
    bool tells_losses; /* in options, so the gaps of its counters only repeat them */
    /* The environment that HEPH_CONTEXT_SIZE tells. */
    struct environment_entry entries[2];
    char command[sizeof "2147483647"];
};

/* Whether those HEPH_CONTEXT_SIZE_BYTES are that attribute. */
static inline bool heph_is_context_size(const uint8_t *bytes)
{
    size_t size = sizeof HEPH_CONTEXT_SIZE - 1;
    return bytes[0] == 0 && bytes[1] == size && memcmp(bytes + 2, HEPH_CONTEXT_SIZE, size) == 0 &&
           bytes[2 + size] == HEPH_UNSIGNED;
}

struct scanner *heph_scanner_open(const struct stream *stream, const struct scan_request *request);

#endif
