/*
 * Packets that are full and not in their files yet. Their checksums and the writing take as long as
 * filling them does, so other threads do that.
 */
#ifndef SPUR_FORMATS_CTF_WRITER_BACKLOG_H
#define SPUR_FORMATS_CTF_WRITER_BACKLOG_H

#include <pthread.h>

#include "formats/ctf/writer/folder.h"
#include "formats/ctf/writer/heads.h"

enum {
    PACKET_HEAD_ROOM = 168,
    MOST_WAITING_PACKETS = 8,
};

struct full_packet {
    const struct stream_file *file;
    uint64_t offset_bytes;
    struct head_form form;
    char head[PACKET_HEAD_ROOM]; /* but for its checksums */
};

/* Zero it, and initialise the mutex. */
struct backlog {
    pthread_mutex_t mutex;
    struct backlog_slot {
        enum {
            SLOT_FREE,
            SLOT_WAITING,
            SLOT_TAKEN
        } state;
        struct full_packet packet;
        struct buffer context;
        struct buffer content;
    } slots[MOST_WAITING_PACKETS];
    struct spur_error failure; /* the first, if its code is not 0 */
};

/*
 * Writes the packet now or later. It may swap the content for an empty buffer, and may fail for an
 * earlier packet.
 */
bool backlog_add(struct backlog *backlog, struct full_packet *packet, const struct buffer *context,
                 struct buffer *content, struct spur_error *error);

/* Writes those that wait. Any thread may call it. */
void backlog_work(struct backlog *backlog);

/* The same, once no other thread does. */
bool backlog_finish(struct backlog *backlog, struct spur_error *error);

void backlog_free(struct backlog *backlog);

#endif
