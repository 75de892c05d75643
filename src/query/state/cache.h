/*
 * Keeps what was worked out from traces under $XDG_CACHE_HOME/spur, for its owner only. Any file
 * there may be deleted at any time.
 *
 *     state-NAME          a journal, or the viewer's summary
 *     draft-NAME-XXXXXX   one that is being made
 *     inputs-NAME         written before either: what tells that their inputs are still there
 */
#ifndef SPUR_QUERY_STATE_CACHE_H
#define SPUR_QUERY_STATE_CACHE_H

#include "query/state/journal.h"

/* Zero it first. */
struct journal_cache {
    char *path; /* NULL if there is no cache to use */
    uint8_t stamp[STAMP_BYTES];
    struct buffer inputs;
    char *draft_path; /* NULL if there is no draft */
};

/*
 * `question` is all but the files' contents that the journal depends on. The file is named by that
 * and the paths, and stamped with the sizes and times of all files at or below them.
 */
void cache_locate(struct journal_cache *cache, const struct buffer *question,
                  const char *const *paths, size_t path_count);

/* Each returns a descriptor for the caller to close, or -1. */
int cache_open(const struct journal_cache *cache);
int cache_open_draft(struct journal_cache *cache);

/* Puts the draft in place. */
void cache_keep_draft(struct journal_cache *cache);

void cache_free(struct journal_cache *cache);

/* Removes what came from inputs that are gone or were replaced, and what has long lain unused. */
void cache_sweep(void);

#endif
