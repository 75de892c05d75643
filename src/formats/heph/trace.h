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
};

struct scanner *heph_scanner_open(const struct stream *stream, const struct scan_request *request);

#endif
