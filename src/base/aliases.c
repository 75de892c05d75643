#include "base/aliases.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* The latest comes first, since it may lie within an earlier one. */
static struct alias *_Atomic first;

void aliases_add(struct alias *alias)
{
    pthread_mutex_lock(&mutex);
    alias->next = first;
    first = alias;
    pthread_mutex_unlock(&mutex);
}

void aliases_drop(struct alias *alias)
{
    pthread_mutex_lock(&mutex);
    if (first == alias)
        first = alias->next;
    for (struct alias *each = first; each; each = each->next)
        each->next = each->next == alias ? alias->next : each->next;
    pthread_mutex_unlock(&mutex);
}

void aliases_apply(char *text, size_t room)
{
    if (!first)
        return;
    pthread_mutex_lock(&mutex);
    for (const struct alias *alias = first; alias; alias = alias->next) {
        size_t real = strlen(alias->real), shown = strlen(alias->shown);
        for (char *at = text; (at = strstr(at, alias->real)) && strlen(text) - real + shown < room;
             at += shown) {
            memmove(at + shown, at + real, strlen(at + real) + 1);
            memcpy(at, alias->shown, shown);
        }
    }
    pthread_mutex_unlock(&mutex);
}
