/* A gzip file as a row of blocks. Unlike gzread(), it tells of bytes that follow a member. */
#ifndef SPUR_BASE_GUNZIP_H
#define SPUR_BASE_GUNZIP_H

#include "base/error.h"

enum gunzip_fault {
    GUNZIP_SOUND,
    GUNZIP_CUT,
    GUNZIP_JUNK,
    GUNZIP_DAMAGED, /* so what it has given may be wrong */
};

struct gunzip;

/* Gives NULL for a file in another format. */
bool gunzip_open(const char *path, struct gunzip **gunzip, struct spur_error *error);

/* Returns the size of the next block, which is 0 at the end and after a fault. */
size_t gunzip_read(struct gunzip *gunzip, const void **bytes);

enum gunzip_fault gunzip_fault(const struct gunzip *gunzip);

/* Accepts NULL. */
void gunzip_close(struct gunzip *gunzip);

#endif
