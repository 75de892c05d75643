/* Scratch paths that stand for a user's, such as an unpacked archive. Messages show the user's. */
#ifndef SPUR_BASE_ALIASES_H
#define SPUR_BASE_ALIASES_H

#include "base/compiler.h"

struct alias {
    const char *real, *shown;
    struct alias *next;
};

/* It must last until it is dropped. Any thread may call these. */
void aliases_add(struct alias *alias);
void aliases_drop(struct alias *alias);

/* Puts the shown paths in the place of the real ones, as far as there is room. */
void aliases_apply(char *text, size_t room);

#endif
