/* Runs a reading command once or, with --follow, again whenever its inputs have grown. */
#ifndef SPUR_CLI_FOLLOWING_H
#define SPUR_CLI_FOLLOWING_H

#include "cli/reading.h"

extern const struct option follow_options[];

struct answering {
    /* Is given an open reading. False if no further answer is wanted. */
    bool (*answer)(struct reading *reading, void *context);
    void *context;
    bool lists_events; /* so each answer goes on from the one before; else it replaces that */
    bool prints_nothing;
    const struct watch *watch; /* or NULL. Following ends once it is stopped */
    bool accumulates;          /* it heeds the reading's `resumes` */
};

void following_run(struct reading *reading, bool merges, const struct answering *answering);

#endif
