#include "query/state/journal.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"

#define MAGIC "spurst03"

enum {
    BLOCK_BYTES = 256 << 10,
    LEAST_BYTES_BETWEEN_CHECKPOINTS = 1 << 20,
    CHANGES_A_CHECKPOINT = 4, /* by size, which bounds the checkpoints' share of the file */
    NUMBER_BYTES = 10,
};

enum block_kind {
    BLOCK_OF_CHANGES,
    BLOCK_STARTS_CHECKPOINT,
    BLOCK_OF_CHECKPOINT,
};

struct header {
    char magic[8];
    uint8_t stamp[STAMP_BYTES];
    uint32_t checksum;
    struct journal_ending ending;
};

struct block_head {
    uint32_t size;
    uint32_t checksum;
    int64_t time_ns;
    uint64_t kind;
};

static uint32_t checksum_of(const struct block_head *head, const struct buffer *block)
{
    uLong sum = crc32_z(0, (const Bytef *)&head->time_ns, sizeof head->time_ns + sizeof head->kind);
    return (uint32_t)(block->size ? crc32_z(sum, (const Bytef *)block->data, block->size) : sum);
}

static bool write_at(const struct journal *journal, const void *data, size_t size, uint64_t offset,
                     struct spur_error *error)
{
    return (lseek(journal->fd, (off_t)offset, SEEK_SET) >= 0 &&
            file_write_all(journal->fd, data, size)) ||
           fail_errno(error, "%s", journal->name);
}

static bool flush(struct journal *journal, struct spur_error *error)
{
    struct buffer *block = &journal->block;
    uint64_t offset = MAX(journal->ending.size_bytes, sizeof(struct header));
    struct block_head head = {(uint32_t)block->size, 0, journal->block_ns, journal->block_kind};
    head.checksum = checksum_of(&head, block);
    journal->ending.size_bytes = offset + sizeof head + block->size;
    bool flushed = write_at(journal, &head, sizeof head, offset, error) &&
                   write_at(journal, block->data, block->size, offset + sizeof head, error);
    block->size = 0;
    journal->previous_ns = 0;
    if (journal->block_kind == BLOCK_STARTS_CHECKPOINT)
        journal->block_kind = BLOCK_OF_CHECKPOINT;
    return flushed;
}

static char *put_number(char *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (char)(number | 0x80);
    *out = (char)number;
    return out + 1;
}

bool journal_add(struct journal *journal, const struct change *change, struct spur_error *error)
{
    struct buffer *block = &journal->block;
    if (block->size >= BLOCK_BYTES && !flush(journal, error))
        return false;
    if (!buffer_reserve(block, 4 * NUMBER_BYTES + change->data.size))
        return fail_memory(error);
    if (block->size == 0 && journal->block_kind == BLOCK_OF_CHANGES)
        journal->block_ns = change->time_ns;
    uint64_t third = change->kind == CHANGE_ADD
                         ? change->parent
                         : (uint64_t)change->time_ns - (uint64_t)journal->previous_ns;
    if (change->kind != CHANGE_ADD)
        journal->previous_ns = change->time_ns;
    char *out = put_number(put_number(block->data + block->size, change->kind), change->node);
    out = put_number(put_number(out, third), change->data.size);
    block->size = (size_t)(out - block->data);
    buffer_append(block, change->data.bytes, change->data.size);
    return true;
}

bool journal_restart(struct journal *journal, struct spur_error *error)
{
    journal_free(journal);
    *journal = (struct journal){.fd = journal->fd, .name = journal->name};
    return ftruncate(journal->fd, 0) == 0 || fail_errno(error, "%s", journal->name);
}

bool journal_wants_checkpoint(const struct journal *journal)
{
    return journal->ending.size_bytes - journal->checkpoint_offset >
           MAX((CHANGES_A_CHECKPOINT + 1) * journal->checkpoint_bytes,
               (uint64_t)LEAST_BYTES_BETWEEN_CHECKPOINTS);
}

bool journal_begin_checkpoint(struct journal *journal, int64_t time_ns, struct spur_error *error)
{
    bool flushed = journal->block.size == 0 || flush(journal, error);
    journal->checkpoint_offset = journal->ending.size_bytes;
    journal->block_kind = BLOCK_STARTS_CHECKPOINT;
    journal->block_ns = time_ns;
    return flushed;
}

bool journal_end_checkpoint(struct journal *journal, int64_t time_ns, struct spur_error *error)
{
    bool flushed = flush(journal, error);
    journal->checkpoint_bytes = journal->ending.size_bytes - journal->checkpoint_offset;
    journal->block_kind = BLOCK_OF_CHANGES;
    journal->block_ns = time_ns;
    return flushed;
}

static struct header header_of(const struct journal_ending *ending, const uint8_t *stamp)
{
    struct header header = {.checksum = (uint32_t)crc32_z(0, (const Bytef *)ending, sizeof *ending),
                            .ending = *ending};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    memcpy(header.stamp, stamp, STAMP_BYTES);
    return header;
}

bool journal_finish(struct journal *journal, const uint8_t *stamp, struct spur_error *error)
{
    if (!flush(journal, error))
        return false;
    struct header header = header_of(&journal->ending, stamp);
    return write_at(journal, &header, sizeof header, 0, error);
}

static bool read_head(const struct journal *journal, uint64_t offset, struct block_head *head)
{
    return file_read_at(journal->fd, head, sizeof *head, offset) == sizeof *head &&
           offset + sizeof *head + head->size <= journal->ending.size_bytes;
}

static bool read_block(struct journal *journal, uint64_t offset, struct block_head *head)
{
    struct buffer *block = &journal->block;
    block->size = 0;
    if (!read_head(journal, offset, head) || !buffer_reserve(block, head->size + 1))
        return false;
    block->size = head->size;
    return file_read_at(journal->fd, block->data, head->size, offset + sizeof *head) ==
               (ssize_t)head->size &&
           checksum_of(head, block) == head->checksum;
}

/* Takes a number that a block's checksum has vouched for. */
static uint64_t take_number(const char **at, const char *end)
{
    uint64_t number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t) * (*at)++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

struct replay {
    int64_t end_ns;
    bool (*apply)(void *context, const struct change *change); /* NULL only to check the blocks */
    void *context;
    bool has_ended;
    bool was_refused;
};

static void replay_block(const struct buffer *block, bool is_checkpoint, struct replay *replay)
{
    struct change change = {0};
    for (const char *at = block->data, *end = at + block->size; at < end && !replay->has_ended;
         at += change.data.size) {
        change.kind = (enum change_kind)take_number(&at, end);
        change.node = (uint32_t)take_number(&at, end);
        uint64_t third = take_number(&at, end), size = take_number(&at, end);
        change.parent = (uint32_t)third;
        change.data = (struct state_value){at, MIN(size, (size_t)(end - at))};
        if (change.kind != CHANGE_ADD)
            change.time_ns = (int64_t)((uint64_t)change.time_ns + third);
        bool is_late =
            !is_checkpoint && change.kind != CHANGE_ADD && change.time_ns > replay->end_ns;
        replay->was_refused = !is_late && !replay->apply(replay->context, &change);
        replay->has_ended = is_late || replay->was_refused;
    }
}

static bool walk(struct journal *journal, struct time_range times, struct replay *replay)
{
    uint64_t start = sizeof(struct header), end = journal->ending.size_bytes;
    struct block_head head = {.time_ns = INT64_MIN};
    for (uint64_t offset = start; offset < end && head.time_ns <= times.begin_ns;
         offset += sizeof head + head.size) {
        if (!read_head(journal, offset, &head))
            return false;
        start =
            head.kind == BLOCK_STARTS_CHECKPOINT && head.time_ns <= times.begin_ns ? offset : start;
    }
    bool is_first_checkpoint = true;
    for (uint64_t offset = start; offset < end && !replay->has_ended;
         offset += sizeof head + head.size) {
        if (!read_block(journal, offset, &head))
            return false;
        is_first_checkpoint &= head.kind == BLOCK_OF_CHECKPOINT ||
                               (head.kind == BLOCK_STARTS_CHECKPOINT && offset == start);
        replay->has_ended = head.time_ns > times.end_ns;
        if (replay->apply && (is_first_checkpoint || head.kind == BLOCK_OF_CHANGES))
            replay_block(&journal->block, is_first_checkpoint, replay);
    }
    return true;
}

bool journal_open(struct journal *journal, const uint8_t *stamp, struct time_range times)
{
    struct header found;
    struct stat status;
    if (file_read_at(journal->fd, &found, sizeof found, 0) != sizeof found ||
        fstat(journal->fd, &status) < 0)
        return false;
    struct header expected = header_of(&found.ending, stamp);
    journal->ending = found.ending;
    return memcmp(&found, &expected, offsetof(struct header, ending)) == 0 &&
           (uint64_t)status.st_size == found.ending.size_bytes &&
           walk(journal, times, &(struct replay){0});
}

bool journal_replay(struct journal *journal, struct time_range times,
                    bool (*apply)(void *context, const struct change *change), void *context,
                    struct spur_error *error)
{
    struct replay replay = {.end_ns = times.end_ns, .apply = apply, .context = context};
    if (!walk(journal, times, &replay))
        return fail(error, SPUR_EIO, "%s: it changed while it was being read; delete it",
                    journal->name);
    return !replay.was_refused;
}

void journal_free(struct journal *journal)
{
    buffer_free(&journal->block);
}
