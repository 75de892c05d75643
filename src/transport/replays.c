#include "transport/replays.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "tracer/linux/privacy.h"
#include "tracer/linux/system.h"

enum {
    /* How far a frame may be overtaken. It is more than arrive while the sequencer waits. */
    WINDOW_FRAMES = 8192,
    RECORD_BYTES = FRAME_SERIES_BYTES + sizeof(uint64_t),
};

struct series {
    uint64_t offset_bytes;  /* of its record */
    uint64_t earlier_count; /* used up before this run */
    uint64_t used_count;
    uint64_t *window; /* a bit for each number below used_count, in a ring; or NULL */
};

static struct series *add_series(struct replays *replays, const uint8_t *identity,
                                 uint64_t used_count)
{
    struct series series = {replays->file_bytes, used_count, used_count, NULL};
    struct series *added = arena_copy(&replays->arena, &series, sizeof series);
    errno = ENOMEM;
    if (!added || !table_put(&replays->series, identity, FRAME_SERIES_BYTES, added))
        return NULL;
    replays->file_bytes += RECORD_BYTES;
    return added;
}

static bool load(struct replays *replays)
{
    uint8_t records[256 * RECORD_BYTES];
    ssize_t size;
    while ((size = file_read_at(replays->fd, records, sizeof records, replays->file_bytes)) >=
           RECORD_BYTES)
        for (uint8_t *at = records; at + RECORD_BYTES <= records + size; at += RECORD_BYTES)
            if (!add_series(replays, at, load_le64(at + FRAME_SERIES_BYTES)))
                return false;
    return size >= 0;
}

bool replays_open(struct replays *replays, int directory_fd, const char *path,
                  struct spur_error *error)
{
    *replays = (struct replays){.directory_fd = directory_fd};
    replays->fd = spur_open(directory_fd, REPLAYS_FILE, O_RDWR | O_NOFOLLOW, 0);
    return (replays->fd < 0 ? errno == ENOENT : load(replays)) ||
           fail_errno(error, "%s/" REPLAYS_FILE ": cannot read which frames were stored before",
                      path);
}

void replays_close(struct replays *replays)
{
    if (replays->fd >= 0)
        fdatasync(replays->fd);
    spur_close(replays->fd);
    replays->fd = -1;
    table_free(&replays->series);
    arena_free(&replays->arena);
}

static struct series *find_series(struct replays *replays, const uint8_t *identity)
{
    struct series *series = table_get(&replays->series, identity, FRAME_SERIES_BYTES);
    return series ? series : add_series(replays, identity, 0);
}

static bool use_up(struct replays *replays, struct series *series, const uint8_t *identity,
                   uint64_t count)
{
    if (count <= series->used_count)
        return true;
    uint8_t record[RECORD_BYTES];
    memcpy(record, identity, FRAME_SERIES_BYTES);
    memcpy(record + FRAME_SERIES_BYTES, &(uint64_t){FRAME_64(count)}, sizeof count);
    if (replays->fd < 0 &&
        (replays->fd = spur_private_open_file(replays->directory_fd, REPLAYS_FILE, O_EXCL)) < 0)
        return false;
    /* For a write that is cut short. */
    errno = ENOSPC;
    if (pwrite(replays->fd, record, sizeof record, (off_t)series->offset_bytes) != sizeof record)
        return false;
    series->used_count = count;
    return true;
}

static uint64_t *word_of(const struct series *series, uint64_t number)
{
    return &series->window[number % WINDOW_FRAMES / 64];
}

static uint64_t bit_of(uint64_t number)
{
    return UINT64_C(1) << number % 64;
}

enum replay_verdict replays_take(struct replays *replays,
                                 const uint8_t identity[FRAME_SERIES_BYTES], uint64_t number)
{
    struct series *series = find_series(replays, identity);
    if (!series)
        return FRAME_IS_UNNOTED;
    uint64_t count = series->used_count;
    if (number < series->earlier_count || number == UINT64_MAX ||
        (number < count && count - number > WINDOW_FRAMES))
        return FRAME_IS_OLD;
    if (!series->window &&
        !(series->window = ARENA_ARRAY(&replays->arena, uint64_t, WINDOW_FRAMES / 64))) {
        errno = ENOMEM;
        return FRAME_IS_UNNOTED;
    }
    if (number < count && *word_of(series, number) & bit_of(number))
        return FRAME_IS_REPEATED;
    if (!use_up(replays, series, identity, number + 1))
        return FRAME_IS_UNNOTED;
    for (uint64_t skipped = count; skipped < number && skipped - count < WINDOW_FRAMES; skipped++)
        *word_of(series, skipped) &= ~bit_of(skipped);
    *word_of(series, number) |= bit_of(number);
    return FRAME_IS_NEW;
}

enum replay_verdict replays_take_shared(struct replays *replays,
                                        const uint8_t identity[FRAME_SERIES_BYTES], uint64_t number)
{
    struct series *series = find_series(replays, identity);
    if (series && number < series->earlier_count)
        return FRAME_IS_OLD;
    return series && use_up(replays, series, identity, number + 1) ? FRAME_IS_NEW
                                                                   : FRAME_IS_UNNOTED;
}
