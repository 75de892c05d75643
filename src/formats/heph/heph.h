/*
 * Heph's trace format 0.1.0. A file is a run of packets, all big-endian, each starting with a magic
 * number and its own size in bytes (32 bits each). A string is a 16-bit size and UTF-8.
 *
 *     metadata: option name (string), value
 *     event:    stream (32), counter (32), substream (64), start (64), end (64), description
 *               (string), then attributes to the end: name (string), type (8), value
 */
#ifndef SPUR_FORMATS_HEPH_HEPH_H
#define SPUR_FORMATS_HEPH_HEPH_H

#include "model/arguments.h"
#include "model/writer.h"

#define HEPH_METADATA_MAGIC UINT32_C(0x75D11D4D)
#define HEPH_EVENT_MAGIC UINT32_C(0xC1FC1FB7)
#define HEPH_EPOCH_OPTION "epoch"
/* Spur's own. With no value, events are missing that no counter shows. With one, it is a loss. */
#define HEPH_MISSING_OPTION "spur.missing"
/*
 * An event that has no duration has PHASE_ARGUMENT as its first attribute: this, or "begin" or
 * "end" for a span's lone record, whose number and doubt may follow.
 */
#define HEPH_INSTANT "instant"
/*
 * In the copy of a trace with a scheduler's switches, this is each event's last attribute: the size
 * in bytes of the attributes just before it, which are its context and tell its CPU and thread.
 * Above its 32 bits are a flag for a kernel's trace, on which some meanings depend, and then
 * coverage_command().
 */
#define HEPH_CONTEXT_SIZE "event.context_size"
#define HEPH_OF_KERNEL (UINT64_C(1) << 32)
enum {
    HEPH_COMMAND_SHIFT = 33,
    HEPH_CONTEXT_SIZE_BYTES = 2 + sizeof HEPH_CONTEXT_SIZE - 1 + 1 + 8,
};

/* Where the fields of a loss start in its packet. The times count from the epoch. */
enum {
    HEPH_AT_LOSS_BEGIN = 10 + sizeof HEPH_MISSING_OPTION - 1,
    HEPH_AT_LOSS_END = HEPH_AT_LOSS_BEGIN + 8,
    HEPH_AT_LOSS_COUNT = HEPH_AT_LOSS_END + 8,
    HEPH_AT_LOSS_FLAGS = HEPH_AT_LOSS_COUNT + 8,
    HEPH_LOSS_BYTES,
};

enum {
    HEPH_LOSS_OF_PACKETS = 1,
    HEPH_LOSS_UNTIMED = 2, /* its begin is only its place among the events */
};

/* Where the fixed fields of a packet start. */
enum {
    HEPH_AT_SIZE = 4,
    HEPH_AT_OPTION = 8,
    HEPH_AT_STREAM = 8,
    HEPH_AT_COUNTER = 12,
    HEPH_AT_SUBSTREAM = 16,
    HEPH_AT_START = 24,
    HEPH_AT_END = 32,
    HEPH_AT_DESCRIPTION = 40,
};

enum heph_type {
    HEPH_UNSIGNED = 1,
    HEPH_SIGNED = 2,
    HEPH_FLOAT = 3,
    HEPH_STRING = 4,
    HEPH_ARRAY = 0x80, /* a flag: a 16-bit count, then that many values of the type */
};

/* Appends a packet with that option. */
void heph_put_missing(struct buffer *out);

extern const struct source_format heph_source;
extern const struct sink_format heph_sink;

#endif
