#include "base/sorter.h"
#include "base/stopping.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"

#define SCRATCH_FAULT "cannot sort in a temporary file (TMPDIR says where)"

enum {
    WRITE_BYTES = 256 << 10,
    MERGE_BYTES = 16 << 20, /* for the windows of all runs */
    SMALLEST_READ_BYTES = 4 << 10,
    SHORT_SORT_KEYS = 16,
};

static ALWAYS_INLINE bool comes_before(const struct sort_key *a, const struct sort_key *b)
{
    if (a->group != b->group)
        return a->group < b->group;
    if (a->time != b->time)
        return a->time < b->time;
    return a->rank != b->rank ? a->rank < b->rank : a->order < b->order;
}

/* A merge sort that moves only what is out of place, since most keys are near theirs. */
static void sort_keys(struct sort_key *keys, size_t count, struct sort_key *spare)
{
    if (count <= SHORT_SORT_KEYS) {
        for (size_t i = 1, j; i < count; i++) {
            if (!comes_before(&keys[i], &keys[i - 1]))
                continue;
            struct sort_key key = keys[i];
            for (j = i; j > 0 && comes_before(&key, &keys[j - 1]); j--)
                keys[j] = keys[j - 1];
            keys[j] = key;
        }
        return;
    }
    struct sort_key *right = keys + count / 2, *end = keys + count, *out = right;
    sort_keys(keys, count / 2, spare);
    sort_keys(right, count - count / 2, spare);
    while (out > keys && comes_before(right, out - 1))
        out--;
    const struct sort_key *left = spare,
                          *left_end = mempcpy(spare, out, (size_t)(right - out) * sizeof *out);
    while (left < left_end)
        *out++ = right < end && comes_before(right, left) ? *right++ : *left++;
}

static bool sort_in_memory(struct sorter *run, struct spur_error *error)
{
    struct sort_key *spare = malloc((run->keys.count / 2 + 1) * sizeof *spare);
    if (!spare)
        return fail_memory(error);
    sort_keys(run->keys.items, run->keys.count, spare);
    free(spare);
    return true;
}

/* Gives the key its true size. */
static ALWAYS_INLINE const char *find_record(const struct sorter *sorter, struct sort_key *key)
{
    const char *at = sorter->records.data + key->size;
    memcpy(&key->size, at, sizeof key->size);
    return at + sizeof key->size;
}

static bool write_run(const struct sorter *sorter, struct buffer *out)
{
    for (size_t i = 0; i < sorter->keys.count; i++) {
        struct sort_key key = sorter->keys.items[i];
        const char *record = find_record(sorter, &key);
        if (out->capacity - out->size < sizeof key + key.size &&
            !buffer_reserve(out, sizeof key + key.size))
            return false;
        memcpy(mempcpy(out->data + out->size, &key, sizeof key), record, key.size);
        out->size += sizeof key + key.size;
        if (out->size < WRITE_BYTES && i + 1 < sorter->keys.count)
            continue;
        if (!file_write_all(sorter->fd, out->data, out->size))
            return false;
        out->size = 0;
    }
    return true;
}

/* A run on its way to the file. */
struct spilling {
    struct sorter run;
    pthread_t thread;
    bool has_thread;
    struct spur_error error;
};

static void *spill_run(void *argument)
{
    struct spilling *spilling = argument;
    struct buffer out = {0};
    if (sort_in_memory(&spilling->run, &spilling->error) && !write_run(&spilling->run, &out))
        (void)(out.failed ? fail_memory(&spilling->error)
                          : fail_errno(&spilling->error, SCRATCH_FAULT));
    buffer_free(&out);
    spilling->run.keys.count = spilling->run.records.size = 0;
    return NULL;
}

static bool await_spilling(struct spilling *spilling, struct spur_error *error)
{
    if (spilling->has_thread)
        pthread_join(spilling->thread, NULL);
    spilling->has_thread = false;
    if (spilling->error.code && error)
        *error = spilling->error;
    return !spilling->error.code;
}

static bool end_spilling(struct sorter *sorter, struct spur_error *error)
{
    if (!sorter->spilling)
        return true;
    bool sound = await_spilling(sorter->spilling, error);
    sorter_free(&sorter->spilling->run);
    free(sorter->spilling);
    sorter->spilling = NULL;
    return sound;
}

static NOINLINE bool spill(struct sorter *sorter, struct spur_error *error)
{
    size_t run = sorter->run_ends.count;
    uint64_t end = (run ? sorter->run_ends.items[run - 1] : 0) + sorter->records.size +
                   sorter->keys.count * (sizeof(struct sort_key) - sizeof(uint32_t));
    if ((!sorter->spilling && !(sorter->spilling = calloc(1, sizeof *sorter->spilling))) ||
        !VECTOR_PUSH(&sorter->run_ends, end))
        return fail_memory(error);
    struct spilling *spilling = sorter->spilling;
    if ((!run && (sorter->fd = file_open_temporary(error)) < 0) || !await_spilling(spilling, error))
        return false;
    struct sorter emptied = spilling->run;
    spilling->run =
        (struct sorter){.keys = sorter->keys, .records = sorter->records, .fd = sorter->fd};
    sorter->keys = emptied.keys;
    sorter->records = emptied.records;
    spilling->has_thread =
        sorter->may_use_thread && thread_start(&spilling->thread, spill_run, spilling);
    if (!spilling->has_thread)
        spill_run(spilling);
    return true;
}

bool sorter_finish(struct sorter *sorter, struct spur_error *error)
{
    return sort_in_memory(sorter, error) && end_spilling(sorter, error);
}

bool sorter_make_room(struct sorter *sorter, size_t size, struct spur_error *error)
{
    if ((sorter->keys.count == SORTER_RUN_KEYS || sorter->records.size + size > SORTER_RUN_BYTES) &&
        sorter->keys.count && (!stopping_allows_more(error) || !spill(sorter, error)))
        return false;
    return (buffer_reserve(&sorter->records, size) &&
            (sorter->keys.count < sorter->keys.capacity ||
             vector_grow(&sorter->keys.items, &sorter->keys.capacity,
                         sizeof *sorter->keys.items))) ||
           fail_memory(error);
}

void sorter_free(struct sorter *sorter)
{
    end_spilling(sorter, NULL);
    if (sorter->run_ends.count && sorter->fd >= 0)
        close(sorter->fd);
    VECTOR_FREE(&sorter->keys);
    VECTOR_FREE(&sorter->run_ends);
    buffer_free(&sorter->records);
}

/* Merging */

/* The first is the one that stayed in memory. */
struct sort_run {
    struct sort_key key;
    const char *record;
    struct buffer window;
    size_t at; /* in the window, or among the sorter's keys */
    uint64_t file_next;
    uint64_t file_end;
};

/* Makes the window hold that much from `at` on. */
static NOINLINE bool refill(const struct sorter *sorter, struct sort_run *run, size_t wanted,
                            struct spur_error *error)
{
    struct buffer *window = &run->window;
    if (!stopping_allows_more(error))
        return false;
    size_t usual = MIN(MERGE_BYTES / sorter->run_ends.count, (size_t)WRITE_BYTES);
    size_t size = (size_t)MIN(MAX(MAX(usual, (size_t)SMALLEST_READ_BYTES), wanted),
                              run->file_end - run->file_next);
    if ((window->size -= run->at))
        memmove(window->data, window->data + run->at, window->size);
    run->at = 0;
    if (!buffer_reserve(window, size + READ_SLACK_BYTES))
        return fail_memory(error);
    errno = EIO;
    if (file_read_at(sorter->fd, window->data + window->size, size, run->file_next) !=
        (ssize_t)size)
        return fail_errno(error, SCRATCH_FAULT);
    run->file_next += size;
    window->size += size;
    return true;
}

static ALWAYS_INLINE int advance(const struct sort_cursor *cursor, struct sort_run *run,
                                 struct spur_error *error)
{
    const struct sorter *sorter = cursor->sorter;
    if (run == cursor->runs) {
        if (run->at == sorter->keys.count)
            return 0;
        run->key = sorter->keys.items[run->at++];
        run->record = find_record(sorter, &run->key);
        return 1;
    }
    if (UNLIKELY(run->window.size - run->at < sizeof run->key)) {
        if (run->file_next == run->file_end)
            return 0;
        if (!refill(sorter, run, sizeof run->key, error))
            return -1;
    }
    memcpy(&run->key, run->window.data + run->at, sizeof run->key);
    run->at += sizeof run->key;
    if (UNLIKELY(run->window.size - run->at < run->key.size) &&
        !refill(sorter, run, run->key.size, error))
        return -1;
    run->record = run->window.data + run->at;
    run->at += run->key.size;
    return 1;
}

static ALWAYS_INLINE void sift_down(struct sort_cursor *cursor, size_t parent)
{
    struct sort_run **heap = cursor->heap;
    for (size_t child; (child = 2 * parent + 1) < cursor->heap_count; parent = child) {
        child += child + 1 < cursor->heap_count &&
                 comes_before(&heap[child + 1]->key, &heap[child]->key);
        if (!comes_before(&heap[child]->key, &heap[parent]->key))
            break;
        struct sort_run *sunk = heap[parent];
        heap[parent] = heap[child];
        heap[child] = sunk;
    }
}

bool sort_cursor_open(struct sort_cursor *cursor, const struct sorter *sorter)
{
    size_t count = sorter->run_ends.count + 1;
    *cursor = (struct sort_cursor){sorter, calloc(count, sizeof *cursor->runs),
                                   .heap = calloc(count, sizeof(struct sort_run *))};
    return cursor->runs && cursor->heap;
}

static NOINLINE bool begin(struct sort_cursor *cursor, struct spur_error *error)
{
    const struct sorter *sorter = cursor->sorter;
    cursor->has_begun = true;
    for (size_t i = 0; i <= sorter->run_ends.count; i++) {
        struct sort_run *run = &cursor->runs[i];
        run->file_next = i ? run[-1].file_end : 0;
        run->file_end = i ? sorter->run_ends.items[i - 1] : 0;
        int status = advance(cursor, run, error);
        if (status < 0)
            return false;
        if (status)
            cursor->heap[cursor->heap_count++] = run;
    }
    for (size_t i = cursor->heap_count; i-- > 0;)
        sift_down(cursor, i);
    return true;
}

int sort_cursor_next(struct sort_cursor *cursor, struct sort_key *key, const char **record,
                     struct spur_error *error)
{
    int status = 1;
    if (UNLIKELY(!cursor->has_begun)) {
        status = begin(cursor, error) ? 1 : -1;
    } else if (cursor->heap_count && (status = advance(cursor, cursor->heap[0], error)) >= 0) {
        if (!status)
            cursor->heap[0] = cursor->heap[--cursor->heap_count];
        sift_down(cursor, 0);
    }
    if (status < 0)
        cursor->heap_count = 0;
    if (!cursor->heap_count)
        return MIN(status, 0);
    *key = cursor->heap[0]->key;
    *record = cursor->heap[0]->record;
    return 1;
}

void sort_cursor_close(struct sort_cursor *cursor)
{
    for (size_t i = 0; cursor->runs && i <= cursor->sorter->run_ends.count; i++)
        buffer_free(&cursor->runs[i].window);
    free(cursor->runs);
    free((void *)cursor->heap);
}
