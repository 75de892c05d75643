/* Choosing and clearing the directory that a recording goes to. */
#ifndef SPUR_RECORD_DESTINATION_H
#define SPUR_RECORD_DESTINATION_H

#include <limits.h>

#include "base/error.h"
#include "tracer/linux/session.h"

/* Gives "trace-PROGRAM-DATE-TIME", with a number after it if that is taken. */
void destination_choose(char name[NAME_MAX + 1], const char *program);

/*
 * Empties a directory that holds one CTF trace and nothing else, and removes the buffers that a
 * killed recorder left for it. If it holds anything more, or is being recorded into, this fails
 * and removes nothing. A directory that is missing or empty is fine.
 */
bool destination_clear(const char *path, struct spur_error *error);

/*
 * Asks the recorder of a trace directory to write events as they happen, and to keep the mark in
 * `.live`, from now to its end. False if there is no recorder that we may ask: a collector needs no
 * asking, and another user's goes on writing full packets only.
 */
bool destination_follow(const char *path);

#endif
