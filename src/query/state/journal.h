/*
 * Every change of state, in order of time, in a file. Now and then a checkpoint repeats the whole
 * tree, so that the state at any time needs only the changes since the one before it.
 *
 *     header:  magic and version (8), stamp of the inputs (20), CRC-32 of the ending (4), ending
 *     blocks:  size (4), CRC-32 (4), time (8), kind (8), records
 *     record:  kind, node, parent or time, size, each as LEB128; then a name or a value
 *
 * A record's time counts from the one before it in its block. The file is a cache for this machine,
 * so numbers are in its byte order, and one that fails a check is made anew.
 */
#ifndef SPUR_QUERY_STATE_JOURNAL_H
#define SPUR_QUERY_STATE_JOURNAL_H

#include "base/cache.h"
#include "query/state/value.h"
#include "query/tally.h"

enum {
    ROOT_NODE = 0,
};

enum change_kind {
    CHANGE_ADD,    /* a node, by the number of one that is not there now; `data` is its name */
    CHANGE_SET,    /* in a checkpoint, the time is that since which it has had the value */
    CHANGE_REMOVE, /* after all its children */
};

struct change {
    enum change_kind kind;
    uint32_t node;
    uint32_t parent;
    int64_t time_ns;
    struct state_value data;
};

/* What is known once all events have been read. */
struct journal_ending {
    struct tally tally;
    struct time_range times; /* of the events */
    uint64_t changes;
    uint64_t unplaced; /* updates that were skipped since the state did not tell their path */
    uint64_t size_bytes;
};

struct journal {
    int fd;
    const char *name; /* for messages */
    struct journal_ending ending;
    struct buffer block;
    int64_t block_ns;
    int64_t previous_ns;
    uint64_t block_kind;
    uint64_t checkpoint_offset;
    uint64_t checkpoint_bytes;
};

/* Writing. Set the first two members and zero the rest. The caller closes the file. */

bool journal_add(struct journal *journal, const struct change *change, struct spur_error *error);

/* Drops all that was written. */
bool journal_restart(struct journal *journal, struct spur_error *error);

/* Whether enough has changed that a checkpoint pays. */
bool journal_wants_checkpoint(const struct journal *journal);

/* The changes between these two make up the tree as it is at that time. */
bool journal_begin_checkpoint(struct journal *journal, int64_t time_ns, struct spur_error *error);
bool journal_end_checkpoint(struct journal *journal, int64_t time_ns, struct spur_error *error);

bool journal_finish(struct journal *journal, const uint8_t *stamp, struct spur_error *error);

/* Reading. */

/* Reads the ending. False unless the file is whole, has the stamp, and is sound for these times. */
bool journal_open(struct journal *journal, const uint8_t *stamp, struct time_range times);

/*
 * Gives the last checkpoint that is not after the range's begin, then the changes from there to its
 * end. It stops if `apply` fails, which has then filled the error.
 */
bool journal_replay(struct journal *journal, struct time_range times,
                    bool (*apply)(void *context, const struct change *change), void *context,
                    struct spur_error *error);

void journal_free(struct journal *journal);

#endif
