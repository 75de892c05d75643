/* Choosing, and replacing what is in, the directory that a recording goes to. */
#ifndef SPUR_RECORD_DESTINATION_H
#define SPUR_RECORD_DESTINATION_H

#include <limits.h>

#include "base/error.h"
#include "tracer/linux/session.h"

/* Gives "trace-PROGRAM-DATE-TIME", with a number after it if that is taken. */
void destination_choose(char name[NAME_MAX + 1], const char *program);

/* An old trace that is hidden in its own directory until the new one is certain. Zero it first. */
struct replacement {
    bool is_pending;
    int directory_fd;
};

/*
 * Leaves the directory ready for a new trace. If it holds more than one trace's own files, or is
 * being recorded into, this fails and changes nothing. One that is missing or empty is fine.
 */
bool replacement_begin(struct replacement *replacement, const char *path, struct spur_error *error);

/* Deletes the old trace, with the buffers that a killed recorder left for it. */
void replacement_commit(struct replacement *replacement);

/*
 * Brings the old trace back, and keeps the new one, which must be closed, as UNFINISHED_TRACE
 * within it. If that fails, each stays where it is.
 */
bool replacement_give_up(struct replacement *replacement);

/* Deletes what there is of the new trace, which must be closed, and brings the old one back. */
void replacement_undo(struct replacement *replacement);

/*
 * Asks the recorder of a trace directory to write events as they happen, and to keep the mark in
 * `.live`, from now to its end. False if there is no recorder that we may ask: a collector needs no
 * asking, and another user's goes on writing full packets only.
 */
bool destination_follow(const char *path);

#endif
