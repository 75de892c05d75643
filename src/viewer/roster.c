#include "viewer/roster.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/threads.h"
#include "model/tracks.h"

bool roster_init(struct roster *roster)
{
    *roster = (struct roster){.mutex = PTHREAD_MUTEX_INITIALIZER,
                              .rows = calloc(MOST_ROWS, sizeof *roster->rows),
                              .names = calloc(MOST_NAMES, sizeof *roster->names)};
    /* That of another summary of the same inputs must differ. */
    roster->version = (uint64_t)monotonic_ns();
    return roster->rows && roster->names;
}

void roster_free(struct roster *roster)
{
    free(roster->rows);
    free(roster->names);
    table_free(&roster->row_numbers);
    table_free(&roster->name_numbers);
}

static int32_t number_in(const struct table *table, const void *key, size_t size)
{
    return (int32_t)(uintptr_t)table_get(table, key, size) - 1;
}

static bool learn(struct row_facts *known, const struct row_facts *told)
{
    bool has_name = told->is_named && (!known->is_named || strcmp(known->label, told->label) != 0);
    bool has_process = told->process != NO_NUMBER_TOLD &&
                       (told->process != known->process || (*told->program && !*known->program));
    if (has_name)
        memcpy(known->label, told->label, LABEL_BYTES);
    if (has_process)
        memcpy(known->program, told->program, LABEL_BYTES);
    known->is_named |= has_name;
    known->process = has_process ? told->process : known->process;
    return has_name || has_process;
}

int32_t roster_row(struct roster *roster, const struct row_facts *facts)
{
    static const struct row_facts all_others = {0, NO_NUMBER_TOLD, NO_NUMBER_TOLD, ROW_STREAM,
                                                .label = "(all further rows)"};
    struct table *numbers = &roster->row_numbers;
    pthread_mutex_lock(&roster->mutex);
    int32_t number = number_in(numbers, &facts->key, sizeof facts->key),
            count = (int32_t)roster->row_count;
    if (number == NO_NUMBER && count >= MOST_ROWS - 1) {
        facts = &all_others;
        number = number_in(numbers, &facts->key, sizeof facts->key);
    }
    if (number != NO_NUMBER) {
        roster->version += learn(&roster->rows[number].facts, facts);
    } else if (table_put(numbers, &facts->key, sizeof facts->key, (void *)(uintptr_t)(count + 1))) {
        roster->rows[number = count].facts = *facts;
        roster->row_count++;
        roster->version++;
    }
    pthread_mutex_unlock(&roster->mutex);
    return number;
}

int32_t roster_name(struct roster *roster, const char *name, size_t size)
{
    size = strnlen(name, MIN(size, (size_t)LONGEST_NAME));
    pthread_mutex_lock(&roster->mutex);
    struct table *numbers = &roster->name_numbers;
    int32_t number = number_in(numbers, name, size), count = (int32_t)roster->name_count;
    if (number == NO_NUMBER && count >= MOST_NAMES - 1) {
        name = "(all further names)";
        number = number_in(numbers, name, size = strlen(name));
    }
    if (number == NO_NUMBER && (roster->names[count] = arena_string(&numbers->keys, name, size)) &&
        table_put(numbers, name, size, (void *)(uintptr_t)(count + 1)))
        number = (int32_t)roster->name_count++;
    pthread_mutex_unlock(&roster->mutex);
    return number;
}

int32_t roster_find(struct roster *roster, uint64_t key)
{
    pthread_mutex_lock(&roster->mutex);
    int32_t number = number_in(&roster->row_numbers, &key, sizeof key);
    pthread_mutex_unlock(&roster->mutex);
    return number;
}

struct row_facts roster_facts(struct roster *roster, size_t row)
{
    pthread_mutex_lock(&roster->mutex);
    struct row_facts facts = roster->rows[row].facts;
    pthread_mutex_unlock(&roster->mutex);
    return facts;
}

void json_add_row(struct buffer *out, const char *member, const struct roster *roster, int32_t row)
{
    char key[2 * sizeof(uint64_t) + 1];
    bool is_there = row >= 0 && (unsigned)row < roster->row_count;
    snprintf(key, sizeof key, "%" PRIx64, is_there ? roster->rows[row].facts.key : 0);
    json_add_string(out, member, is_there ? key : NULL);
}
