/*
 * The functions that a library must get the calls of. If the loader finds another definition first,
 * the recorder is told as the program starts, so that the trace does not pass for whole.
 */
#ifndef SPUR_PRELOAD_CLAIMS_H
#define SPUR_PRELOAD_CLAIMS_H

#include <stdbool.h>

/* claims.c goes through all of them, so no padding may come between. */
struct __attribute__((aligned(16))) claim {
    const char *name;
    bool may_follow_sanitizer; /* whose own definition calls the next one */
};

#define CLAIM(function, ...)                   \
    static const struct claim claim_##function \
        __attribute__((section("spur_claims"), used)) = {.name = #function, __VA_ARGS__}

/* Whether the recorder has been told so. */
extern bool claims_have_failed;

#endif
