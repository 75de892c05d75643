#include "formats/heph/order.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"

enum {
    RUN_KEYS = 1 << 20,
    BUFFER_KEYS = 512,
    SHORT_SORT_KEYS = 16,
};

static ALWAYS_INLINE bool comes_before(const struct heph_key *a, const struct heph_key *b)
{
    if (a->start != b->start)
        return a->start < b->start;
    if (a->end != b->end)
        return a->end > b->end;
    return a->offset != b->offset ? a->offset < b->offset : a->size_bytes < b->size_bytes;
}

/* A merge sort that moves only what is out of place, since most keys are near theirs. */
static void sort_keys(struct heph_key *keys, size_t count, struct heph_key *spare)
{
    if (count <= SHORT_SORT_KEYS) {
        for (size_t i = 1, j; i < count; i++) {
            struct heph_key key = keys[i];
            for (j = i; j > 0 && comes_before(&key, &keys[j - 1]); j--)
                keys[j] = keys[j - 1];
            keys[j] = key;
        }
        return;
    }
    struct heph_key *right = keys + count / 2, *end = keys + count, *out = right;
    sort_keys(keys, count / 2, spare);
    sort_keys(right, count - count / 2, spare);
    while (out > keys && comes_before(right, out - 1))
        out--;
    const struct heph_key *left = spare,
                          *left_end = mempcpy(spare, out, (size_t)(right - out) * sizeof *out);
    while (left < left_end)
        *out++ = right < end && comes_before(right, left) ? *right++ : *left++;
}

bool key_store_finish(struct key_store *store, struct spur_error *error)
{
    struct heph_key *spare = malloc((store->keys.count / 2 + 1) * sizeof *spare);
    if (!spare)
        return fail_memory(error);
    sort_keys(store->keys.items, store->keys.count, spare);
    free(spare);
    return true;
}

static bool spill(struct key_store *store, struct spur_error *error)
{
    if (!key_store_finish(store, error))
        return false;
    if (store->spilled_runs == 0 && (store->fd = file_open_temporary(error)) < 0)
        return false;
    store->spilled_runs++;
    store->keys.count = 0;
    return file_write_all(store->fd, store->keys.items, RUN_KEYS * sizeof *store->keys.items) ||
           fail_errno(error, "cannot sort in a temporary file (TMPDIR says where)");
}

bool key_store_add(struct key_store *store, struct heph_key key, struct spur_error *error)
{
    if (store->keys.count == RUN_KEYS && !spill(store, error))
        return false;
    return VECTOR_PUSH(&store->keys, key) || fail_memory(error);
}

void key_store_free(struct key_store *store)
{
    if (store->spilled_runs)
        close(store->fd);
    VECTOR_FREE(&store->keys);
}

struct key_run {
    const struct heph_key *next;
    const struct heph_key *end;
    struct heph_key *buffer;
    uint64_t file_next; /* in keys */
    uint64_t file_end;
};

static bool refill(const struct key_cursor *cursor, struct key_run *run)
{
    size_t size = BUFFER_KEYS * sizeof *run->buffer;
    errno = EIO;
    if (file_read_at(cursor->store->fd, run->buffer, size, run->file_next * sizeof *run->buffer) !=
        (ssize_t)size)
        return false;
    run->file_next += BUFFER_KEYS;
    run->next = run->buffer;
    run->end = run->buffer + BUFFER_KEYS;
    return true;
}

static void sift_down(struct key_cursor *cursor, size_t parent)
{
    struct key_run *runs = cursor->runs;
    for (size_t child; (child = 2 * parent + 1) < cursor->run_count; parent = child) {
        child +=
            child + 1 < cursor->run_count && comes_before(runs[child + 1].next, runs[child].next);
        if (!comes_before(runs[child].next, runs[parent].next))
            break;
        struct key_run sunk = runs[parent];
        runs[parent] = runs[child];
        runs[child] = sunk;
    }
}

bool key_cursor_open(struct key_cursor *cursor, const struct key_store *store)
{
    *cursor = (struct key_cursor){
        .store = store,
        .runs = calloc(store->spilled_runs + 1, sizeof *cursor->runs),
        .buffers = calloc(store->spilled_runs * BUFFER_KEYS + 1, sizeof *cursor->buffers),
    };
    return cursor->runs && cursor->buffers;
}

static bool start(struct key_cursor *cursor)
{
    const struct key_store *store = cursor->store;
    cursor->is_started = true;
    for (size_t i = 0; i < store->spilled_runs; i++) {
        cursor->runs[i] = (struct key_run){NULL, NULL, cursor->buffers + i * BUFFER_KEYS,
                                           i * RUN_KEYS, (i + 1) * RUN_KEYS};
        if (!refill(cursor, &cursor->runs[i]))
            return false;
    }
    cursor->run_count = store->spilled_runs;
    if (store->keys.count)
        cursor->runs[cursor->run_count++] = (struct key_run){
            .next = store->keys.items, .end = store->keys.items + store->keys.count};
    for (size_t i = cursor->run_count; i-- > 0;)
        sift_down(cursor, i);
    return true;
}

int key_cursor_next(struct key_cursor *cursor, struct heph_key *key)
{
    if (!cursor->is_started && !start(cursor))
        return -1;
    if (cursor->run_count == 0)
        return 0;
    struct key_run *run = cursor->runs;
    *key = *run->next++;
    if (run->next == run->end && run->file_next == run->file_end) {
        *run = cursor->runs[--cursor->run_count];
    } else if (run->next == run->end && !refill(cursor, run)) {
        cursor->run_count = 0;
        return -1;
    }
    sift_down(cursor, 0);
    return 1;
}

void key_cursor_close(struct key_cursor *cursor)
{
    free(cursor->runs);
    free(cursor->buffers);
}
