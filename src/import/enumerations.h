/*
 * Enumerations that a file tells of only through their values, each with its labels. A member's
 * type has all the labels that were seen for it in events of that name.
 */
#ifndef SPUR_IMPORT_ENUMERATIONS_H
#define SPUR_IMPORT_ENUMERATIONS_H

#include "base/table.h"
#include "import/draft.h"

/* Zero it first. */
struct enumerations {
    struct table seen, meanings;
    struct buffer entries; /* each the event's, member's and label's names, and a value */
    struct table types;    /* by the first two */
};

/*
 * If the latest value of the scope reads {"value": N, "labels": [...]}, makes it that number with a
 * type of its own. Past a limit, values stay as they are. False without memory.
 */
bool enumerations_take(struct enumerations *all, struct draft *draft, struct draft_scope *scope,
                       struct literal member);

/* For a format that knows its labels. Its values then go in with TAG_LABELLED. */
bool enumerations_declare(struct enumerations *all, struct literal event, struct literal member,
                          struct literal label, uint64_t value);

/* Makes the types from an import's entries, which must last. False without memory. */
bool enumerations_restore(struct enumerations *all, struct literal entries);

/* Any thread may call it. */
const struct spur_type *enumerations_find(const struct enumerations *all, const char *event,
                                          const char *member);

void enumerations_free(struct enumerations *all);

#endif
