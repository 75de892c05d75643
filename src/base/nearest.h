/* Finds what a mistyped word was meant to be. */
#ifndef SPUR_BASE_NEAREST_H
#define SPUR_BASE_NEAREST_H

#include "base/compiler.h"

enum {
    /* Adding, dropping or changing a character, or swapping two. A change of case costs 1. */
    SLIP_DISTANCE = 2
};

/* Set `wanted`, and zero the rest. */
struct nearest {
    const char *wanted;
    const char *word; /* the first of the nearest so far, or NULL */
    size_t distance;
};

/* Only the first 64 bytes of each count. */
size_t spelling_distance(const char *a, const char *b);

/* It keeps pointing to the word. */
void nearest_consider(struct nearest *nearest, const char *word);

#endif
