/* Who may read something: as much as one mode and one group can say, and never more. */
#ifndef SPUR_BASE_AUDIENCE_H
#define SPUR_BASE_AUDIENCE_H

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, it is anybody. */
struct audience {
    enum {
        AUDIENCE_ANYBODY,
        AUDIENCE_GROUP,
        AUDIENCE_OWNER,
    } kind;
    gid_t group;
};

/* Leaves out those who cannot read the file or directory, or cannot get there. */
void audience_narrow(struct audience *audience, const char *path);

/* The same, with less work, for a file whose directory has been taken into account. */
void audience_narrow_to_entry(struct audience *audience, const char *path);

/* The bits that a new file's mode may have. */
mode_t audience_mode(struct audience audience);

/* Whether the group's bits of that file are for this audience's group alone. */
bool audience_suits(struct audience audience, const char *path);

#endif
