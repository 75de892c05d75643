/*
 * Lets no frame in twice, also across the runs of collectors in one directory. A link has no way
 * back on which to ask for something fresh, so the directory's file `.received` remembers:
 *
 *     | a series' identity, 16 bytes | how many of its frames are used up, 8 bytes | ...
 *
 * Numbers are little-endian. A record is written before its frame is let in, so a kill can lose a
 * frame but never repeat one. A record that is cut short has let none in, and is written over.
 */
#ifndef SPUR_TRANSPORT_REPLAYS_H
#define SPUR_TRANSPORT_REPLAYS_H

#include "base/error.h"
#include "base/table.h"
#include "tracer/core/frame.h"

#define REPLAYS_FILE ".received"

struct replays {
    int directory_fd;
    int fd; /* -1 while there is no file */
    struct table series;
    struct arena arena;
    uint64_t file_bytes;
};

enum replay_verdict {
    FRAME_IS_NEW,
    FRAME_IS_REPEATED, /* lately, as a network may do */
    FRAME_IS_OLD,
    FRAME_IS_UNNOTED, /* errno tells why */
};

/* The directory must stay open, and locked. The path is for messages. Close it in any case. */
bool replays_open(struct replays *replays, int directory_fd, const char *path,
                  struct spur_error *error);
void replays_close(struct replays *replays);

/* For a frame that has proved its sender, and whose number no other of its series has. */
enum replay_verdict replays_take(struct replays *replays,
                                 const uint8_t identity[FRAME_SERIES_BYTES], uint64_t number);

/* The same where frames share numbers. Only those that earlier collectors used up are refused. */
enum replay_verdict replays_take_shared(struct replays *replays,
                                        const uint8_t identity[FRAME_SERIES_BYTES],
                                        uint64_t number);

#endif
