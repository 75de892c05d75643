/* Telling whether two names that a user gave are one place. */
#ifndef SPUR_BASE_SAME_PATH_H
#define SPUR_BASE_SAME_PATH_H

#include <stdbool.h>
#include <sys/stat.h>

/* Whether both lead to one file or directory. False if either is NULL or leads nowhere. */
static inline bool paths_are_same(const char *a, const char *b)
{
    struct stat left, right;
    return a && b && stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

#endif
