/*
 * Enumerations that a file tells of only through their values, each with its labels. A type has
 * the labels that were seen for members of one name, since the event's may come later. A number
 * that has other labels there goes to a further type, which has a tag of its own.
 */
#ifndef SPUR_IMPORT_ENUMERATIONS_H
#define SPUR_IMPORT_ENUMERATIONS_H

#include "base/table.h"
#include "import/draft.h"

/* Zero it first. */
struct enumerations {
    struct table seen, meanings;
    struct buffer entries; /* each a tag, the member's and the label's names, and a value */
    struct table types;    /* by the first two */
};

/*
 * If the latest value of the scope spells an enumeration, gives its member a type that has the
 * labels. Past a limit only the value has them, as one that is nested does. False without memory.
 */
bool enumerations_take(struct enumerations *all, struct draft *draft, struct draft_scope *scope,
                       struct literal member);

/* For a format that knows its labels. Its values then go in with that tag. */
bool enumerations_declare(struct enumerations *all, enum value_tag tag, struct literal member,
                          struct literal label, uint64_t value);

/* Makes the types from an import's entries, which must last. False without memory. */
bool enumerations_restore(struct enumerations *all, struct literal entries);

/* Any thread may call it. */
const struct spur_type *enumerations_find(const struct enumerations *all, enum value_tag tag,
                                          const char *member);

void enumerations_free(struct enumerations *all);

#endif
