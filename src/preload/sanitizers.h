/* What keeps a program's sanitizer from blaming it for what the libraries do. */
#ifndef SPUR_PRELOAD_SANITIZERS_H
#define SPUR_PRELOAD_SANITIZERS_H

#include "tracer/core/hints.h"

/* Each is NULL in a program that lacks that sanitizer. */
#define OF_SANITIZER(name) __asm__(#name) __attribute__((weak, visibility("default")))

void lsan_ignore_object(const void *block) OF_SANITIZER(__lsan_ignore_object);
/* Unlike its annotations, these work on a thread that it is still setting up. */
void tsan_begin_ignoring(void) OF_SANITIZER(__tsan_ignore_thread_begin);
void tsan_end_ignoring(void) OF_SANITIZER(__tsan_ignore_thread_end);

/* ThreadSanitizer sees our calls of memcpy() and the like, but not the atomics that order them. */
static inline void sanitizers_look_away(void)
{
    if (SPUR_RARELY(tsan_begin_ignoring))
        tsan_begin_ignoring();
}

static inline void sanitizers_look_back(void)
{
    if (SPUR_RARELY(tsan_end_ignoring))
        tsan_end_ignoring();
}

#endif
