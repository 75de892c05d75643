#include "viewer/roster.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_BYTES = offsetof(struct row_key, process)
};

bool roster_init(struct roster *roster)
{
    *roster = (struct roster){.mutex = PTHREAD_MUTEX_INITIALIZER,
                              .rows = calloc(MOST_ROWS, sizeof *roster->rows),
                              .names = calloc(MOST_NAMES, sizeof *roster->names)};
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

int32_t roster_row(struct roster *roster, const struct row_key *key, const char *label)
{
    static const struct row_key all_others = {.kind = ROW_STREAM, .trace = INT64_MAX};
    pthread_mutex_lock(&roster->mutex);
    int32_t number = number_in(&roster->row_numbers, key, KEY_BYTES),
            count = (int32_t)roster->row_count;
    if (number == NO_NUMBER && count >= MOST_ROWS - 1) {
        key = &all_others;
        label = "(all further rows)";
        number = number_in(&roster->row_numbers, key, KEY_BYTES);
    }
    if (number == NO_NUMBER &&
        table_put(&roster->row_numbers, key, KEY_BYTES, (void *)(uintptr_t)(count + 1))) {
        roster->rows[number = count].key = *key;
        snprintf(roster->rows[number].label, LABEL_BYTES, "%s", label);
        roster->row_count++;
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

static int compare_rows(const void *a, const void *b)
{
    const struct row *left = *(const struct row *const *)a, *right = *(const struct row *const *)b;
    int order = COMPARE(left->key.kind, right->key.kind);
    order = order ? order : COMPARE(left->key.trace, right->key.trace);
    if (!order && left->key.kind != ROW_THREAD)
        order = strverscmp(left->label, right->label);
    order = order ? order : COMPARE(left->key.process, right->key.process);
    order = order ? order : COMPARE(left->key.thread, right->key.thread);
    order = order ? order : COMPARE(left->key.subject, right->key.subject);
    return order ? order : COMPARE(left->key.slot, right->key.slot);
}

const struct row **roster_order(const struct roster *roster, size_t *count)
{
    *count = roster->row_count;
    const struct row **rows = calloc(*count + 1, sizeof *rows);
    for (size_t i = 0; rows && i < *count; i++)
        rows[i] = &roster->rows[i];
    if (rows)
        qsort(rows, *count, sizeof *rows, compare_rows);
    return rows;
}
