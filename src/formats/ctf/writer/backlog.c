#include "formats/ctf/writer/backlog.h"

#include "base/file.h"
#include "base/threads.h"

enum {
    /* A stream of small packets would be left with a large buffer. */
    LEAST_WAITING_BYTES = 64 << 10,
    MOST_WAITING_BYTES = 1 << 20,
};

static bool write_packet(struct full_packet *packet, const struct buffer *context,
                         const struct buffer *content, struct spur_error *error)
{
    size_t head_bytes = head_size_bytes(packet->form);
    if (packet->form.has_crcs)
        head_store_crcs(packet->form, packet->head, context, content);
    int fd = stream_file_open(packet->file, packet->offset_bytes, error);
    if (fd < 0)
        return false;
    stream_file_reserve(packet->file, fd, head_bytes + context->size + content->size);
    return stream_file_close(packet->file, fd,
                             file_write_all(fd, packet->head, head_bytes) &&
                                 file_write_all(fd, context->data, context->size) &&
                                 file_write_all(fd, content->data, content->size),
                             error);
}

static bool has_not_failed(const struct backlog *backlog, struct spur_error *error)
{
    return !backlog->failure.code ||
           fail(error, backlog->failure.code, "%s", backlog->failure.message);
}

bool backlog_add(struct backlog *backlog, struct full_packet *packet, const struct buffer *context,
                 struct buffer *content, struct spur_error *error)
{
    if (!packet->file->folder->request->has_helpers || content->size < LEAST_WAITING_BYTES ||
        content->size > MOST_WAITING_BYTES)
        return write_packet(packet, context, content, error);
    struct backlog_slot *slot = backlog->slots, *end = slot + MOST_WAITING_PACKETS;
    lock_eagerly(&backlog->mutex);
    while (slot < end && slot->state != SLOT_FREE)
        slot++;
    bool sound = has_not_failed(backlog, error);
    if (sound && slot < end) {
        struct buffer spare = slot->content;
        slot->packet = *packet;
        slot->content = *content;
        slot->context.size = spare.size = 0;
        *content = spare;
        buffer_append(&slot->context, context->data, context->size);
        sound = !slot->context.failed || fail_memory(error);
        slot->state = sound ? SLOT_WAITING : SLOT_FREE;
    }
    pthread_mutex_unlock(&backlog->mutex);
    return sound && (slot < end || write_packet(packet, context, content, error));
}

void backlog_work(struct backlog *backlog)
{
    lock_eagerly(&backlog->mutex);
    for (struct backlog_slot *slot = backlog->slots; slot < backlog->slots + MOST_WAITING_PACKETS;
         slot++) {
        if (slot->state != SLOT_WAITING)
            continue;
        slot->state = SLOT_TAKEN;
        pthread_mutex_unlock(&backlog->mutex);
        struct spur_error error;
        bool written = write_packet(&slot->packet, &slot->context, &slot->content, &error);
        lock_eagerly(&backlog->mutex);
        slot->state = SLOT_FREE;
        if (!written && !backlog->failure.code)
            backlog->failure = error;
    }
    pthread_mutex_unlock(&backlog->mutex);
}

bool backlog_finish(struct backlog *backlog, struct spur_error *error)
{
    backlog_work(backlog);
    return has_not_failed(backlog, error);
}

void backlog_free(struct backlog *backlog)
{
    for (size_t i = 0; i < MOST_WAITING_PACKETS; i++) {
        buffer_free(&backlog->slots[i].context);
        buffer_free(&backlog->slots[i].content);
    }
}
