/*
 * Receives traces from a socket, a serial line or a pipe, and stores each in a directory of its
 * own:
 *
 *     DIR/.live                   empty; locked from receiver_open() until the run has ended
 *     DIR/.received               with a key and no TLS; see replays.h
 *     DIR/sender-N/.live          as in tracer/linux/live.h, until that sender has ended
 *     DIR/sender-N/metadata, stream_N...      or, from Heph, DIR/sender-N/trace.heph
 */
#ifndef SPUR_TRANSPORT_RECEIVER_H
#define SPUR_TRANSPORT_RECEIVER_H

#include "base/error.h"

enum receiver_news {
    RECEIVER_PROGRESS, /* a sender has begun or ended */
    RECEIVER_LOSS,     /* of packets, which the stored trace reports too */
    RECEIVER_WARNING,
    RECEIVER_ERROR, /* something that arrived was refused, or could not be stored */
};

/* The strings must last as long as the receiver. */
struct receiver_options {
    const char *source;        /* a URL, a path or "-" */
    const char *directory;     /* made if it is missing; nothing in it is replaced */
    const char *metadata_path; /* or NULL */
    const char *key_path;      /* or NULL */
    bool is_insecure;          /* it may listen beyond loopback with no key */
    bool takes_signed; /* with a key, frames that are not encrypted; from a file it always does */
    bool ends_with_first_sender;
    uint64_t most_disk_bytes; /* 0 for half of what is free */
    /* Called with one line, on the thread of receiver_run(). */
    void (*tell)(void *context, enum receiver_news news, const char *line);
    void *context;
};

struct receiver;

/* Whether it starts with tcp://, udp://, unix:// or serial://. */
bool receiver_takes_url(const char *text);

/* Senders can connect once this returns. A wrong source gives SPUR_EUSAGE. */
struct receiver *receiver_open(const struct receiver_options *options, struct spur_error *error);

/* The source, with the port that the system chose for port 0. */
const char *receiver_source(const struct receiver *receiver);

/*
 * Receives until it is stopped or its input ends, and completes the traces. Call it once. Returns
 * false if it has told of an error.
 */
bool receiver_run(struct receiver *receiver);

/* Safe from other threads and in signal handlers, also before the run. */
void receiver_stop(struct receiver *receiver);

/* Accepts NULL. */
void receiver_close(struct receiver *receiver);

#endif
