#include "preload/order.h"

#include <stdbool.h>
#include <string.h>

#define PREFIX "LD_PRELOAD="
#define SEPARATORS ": "

enum {
    /* It is taken from a stack that may be small. Past it, the child itself tells what it hides. */
    MOST_ROOM_BYTES = 16 << 10,
};

struct entry {
    const char *text;
    size_t size_bytes; /* 0 after the last */
};

static struct entry entry_at(const char *text)
{
    text += strspn(text, SEPARATORS);
    return (struct entry){text, strcspn(text, SEPARATORS)};
}

static struct entry entry_after(struct entry entry)
{
    return entry_at(entry.text + entry.size_bytes);
}

/* Those of --lttng have the names of LTTng's own, and so are known by their folder. */
static bool is_spurs(struct entry entry)
{
    static const char lttng[] = "/lttng/liblttng-ust", others[] = "libspur-";
    const char *slash = memrchr(entry.text, '/', entry.size_bytes);
    return strncmp(slash ? slash + 1 : entry.text, others, strlen(others)) == 0 ||
           memmem(entry.text, entry.size_bytes, lttng, strlen(lttng));
}

/* A program that starts itself again until its library is first would never end. */
static bool is_insisted_on(struct entry first)
{
    struct entry entry = entry_after(first);
    while (entry.size_bytes && (entry.size_bytes != first.size_bytes ||
                                memcmp(entry.text, first.text, first.size_bytes) != 0))
        entry = entry_after(entry);
    return entry.size_bytes;
}

static bool needs_mending(const char *list)
{
    struct entry entry = entry_at(list);
    if (!is_spurs(entry) && is_insisted_on(entry))
        return false;
    while (is_spurs(entry))
        entry = entry_after(entry);
    while (entry.size_bytes && !is_spurs(entry))
        entry = entry_after(entry);
    return entry.size_bytes;
}

/* With the NULL at their end. */
static size_t count_variables(char *const *variables)
{
    size_t count = 1;
    while (variables && *variables++)
        count++;
    return count;
}

const char *order_find_variable(char *const *variables)
{
    const char *last = NULL;
    for (; variables && *variables; variables++)
        if (strncmp(*variables, PREFIX, strlen(PREFIX)) == 0)
            last = *variables;
    return last;
}

size_t order_room_bytes(char *const *variables)
{
    const char *variable = order_find_variable(variables);
    if (!variable || !needs_mending(variable + strlen(PREFIX)))
        return 0;
    size_t room_bytes = count_variables(variables) * sizeof *variables + strlen(variable) + 1;
    return room_bytes <= MOST_ROOM_BYTES ? room_bytes : 0;
}

static char *append_entries(char *end, const char *list, bool are_spurs)
{
    for (struct entry entry = entry_at(list); entry.size_bytes; entry = entry_after(entry)) {
        if (is_spurs(entry) == are_spurs) {
            end = mempcpy(end, entry.text, entry.size_bytes);
            *end++ = ':';
        }
    }
    return end;
}

char *const *order_mend(char *const *variables, void *room)
{
    const char *old = order_find_variable(variables), *list = old + strlen(PREFIX);
    size_t count = count_variables(variables);
    char **copy = room, *mended = (char *)(copy + count);
    char *end = append_entries(stpcpy(mended, PREFIX), list, true);
    append_entries(end, list, false)[-1] = '\0';
    for (size_t i = 0; i < count; i++)
        copy[i] = variables[i] == old ? mended : variables[i];
    return copy;
}
