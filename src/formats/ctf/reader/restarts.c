#include "formats/ctf/reader/restarts.h"

#include "base/own_files.h"
#include "base/table.h"

/* What one directory knows of the sender's packets. */
struct collection {
    uint64_t sent_count; /* stored or not */
    uint64_t unplaced_count;
    const struct data_file *unplaced_file;
};

/* Of one sender: each snapshot of a recording is another. */
struct account {
    uint32_t snapshot;
    struct table by_directory; /* of struct collection */
    struct table by_stream;    /* of the number of packets that it is known to have had */
    uint64_t placed_count;     /* the sum of those */
    const struct collection *fullest;
    bool is_partial; /* a follower has left the start of a file behind */
};

static void *find(struct table *table, const void *key, size_t key_bytes, size_t item_bytes)
{
    void **slot = table_slot(table, key, key_bytes);
    if (slot && !*slot)
        *slot = arena_zeroed(&table->keys, 1, item_bytes);
    return slot ? *slot : NULL;
}

static bool is_unplaced(const struct segment *segment)
{
    return strcmp(segment->file->name, STREAM_OF_LOSSES) == 0;
}

static bool add_file(struct account *account, const struct segment *first,
                     const struct segment *last)
{
    const struct data_file *file = first->file;
    struct collection *collection = find(&account->by_directory, file->path,
                                         (size_t)(file->name - file->path), sizeof *collection);
    if (!collection)
        return false;
    uint64_t count = last->last.sequence_number + 1;
    if (is_unplaced(first)) {
        for (const struct segment *segment = first; segment <= last; segment++)
            count -= segment->packet_count;
        collection->unplaced_count = count;
        collection->unplaced_file = file;
    } else {
        uint64_t *known =
            find(&account->by_stream, &first->stream_id, sizeof first->stream_id, sizeof *known);
        if (!known)
            return false;
        count -= first->is_lead_in;
        account->placed_count += count - MIN(count, *known);
        *known = MAX(*known, count);
    }
    collection->sent_count += count;
    if (!account->fullest || collection->sent_count > account->fullest->sent_count)
        account->fullest = collection;
    account->is_partial |= file->extent && file->extent->start;
    return true;
}

static void settle(const struct account *account, segment_list *segments, const char *path,
                   struct notices *notices)
{
    const struct collection *fullest = account->fullest;
    uint64_t lost_count = fullest->sent_count - MIN(fullest->sent_count, account->placed_count);
    bool is_true = !account->is_partial && lost_count == fullest->unplaced_count;
    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        if (!is_unplaced(segment) || segment->snapshot != account->snapshot ||
            (is_true && segment->file == fullest->unplaced_file))
            segments->items[kept++] = *segment;
    }
    if (kept < segments->count && !is_true && (lost_count || account->is_partial))
        notices_add_missing(notices, path,
                            "a collector lacks packets that no other is seen to have");
    segments->count = kept;
}

static bool reconcile_sender(segment_list *segments, uint32_t snapshot, const char *path,
                             struct notices *notices)
{
    struct account account = {.snapshot = snapshot};
    bool has_memory = true;
    for (size_t first = 0, end = 0; has_memory && first < segments->count; first = end) {
        while (end < segments->count && segments->items[end].file == segments->items[first].file)
            end++;
        if (segments->items[first].snapshot == snapshot)
            has_memory = add_file(&account, &segments->items[first], &segments->items[end - 1]);
    }
    if (has_memory && account.by_directory.count > 1)
        settle(&account, segments, path, notices);
    table_free(&account.by_directory);
    table_free(&account.by_stream);
    return has_memory;
}

bool restarts_reconcile(segment_list *segments, const char *path, struct notices *notices)
{
    uint32_t sender_count = 0;
    for (size_t i = 0; i < segments->count; i++)
        if (is_unplaced(&segments->items[i]))
            sender_count = MAX(sender_count, segments->items[i].snapshot + 1);
    for (uint32_t snapshot = 0; snapshot < sender_count; snapshot++)
        if (!reconcile_sender(segments, snapshot, path, notices))
            return false;
    return true;
}
