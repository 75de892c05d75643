/*
 * Keeps what was worked out from traces under $XDG_CACHE_HOME/spur, for its owner only. Any file
 * there may be deleted at any time.
 *
 *     state-NAME          a journal, the viewer's summary, or an imported file's events
 *     draft-NAME-XXXXXX   one that is being made
 *     inputs-NAME         written before either: what tells that their inputs are still there
 */
#ifndef SPUR_BASE_CACHE_H
#define SPUR_BASE_CACHE_H

#include "base/buffer.h"

enum {
    STAMP_BYTES = 20
};

/* Zero it first. */
struct cache_entry {
    char *path; /* NULL if there is no cache to use */
    uint8_t stamp[STAMP_BYTES];
    struct buffer inputs;
    char *draft_path; /* NULL if there is no draft */
};

/*
 * `question` is all but the files' contents that the entry depends on. The file is named by that
 * and the paths, and stamped with the sizes and times of all files at or below them.
 */
void cache_locate(struct cache_entry *cache, const struct buffer *question,
                  const char *const *paths, size_t path_count);

/* Each returns a descriptor for the caller to close, or -1. */
int cache_open(const struct cache_entry *cache);
int cache_open_draft(struct cache_entry *cache);

/* Puts the draft in place. */
void cache_keep_draft(struct cache_entry *cache);

void cache_free(struct cache_entry *cache);

/* Removes what came from inputs that are gone or were replaced, and what has long lain unused. */
void cache_sweep(void);

#endif
