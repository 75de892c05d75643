/*
 * The processes that a command has left running. We are their subreaper, so each is our child or
 * below one, however it has detached itself.
 */
#ifndef SPUR_RECORD_DESCENDANTS_H
#define SPUR_RECORD_DESCENDANTS_H

#include <sys/types.h>

#include "base/buffer.h"

enum {
    MOST_STRANGERS = 64
};

struct descendants {
    /* Children that are not the command's, such as those of the shell that became this process. */
    pid_t strangers[MOST_STRANGERS];
    size_t stranger_count;
};

/* Call it before the command starts. */
void descendants_adopt(struct descendants *descendants);

void descendants_exclude(struct descendants *descendants, pid_t id);

bool descendants_exist(const struct descendants *descendants);

/* Appends the first few, as in "sleep (4242), sh (4243)". */
void descendants_list(const struct descendants *descendants, struct buffer *names);

#endif
