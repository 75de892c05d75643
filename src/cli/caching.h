/* Where a command keeps what it has worked out about its inputs. */
#ifndef SPUR_CLI_CACHING_H
#define SPUR_CLI_CACHING_H

#include "base/cache.h"
#include "cli/reading.h"

/*
 * Adds to the question the rules, and all options that decide which events there are, but for the
 * times. The cache stays without a path if a key was given: what that protects must not lie on the
 * disk in the clear.
 */
void caching_locate(struct reading *reading, struct buffer *question, struct cache_entry *cache);

#endif
