#include "formats/modmed/string_table.h"

#include <unistd.h>

#include "base/file.h"

enum {
    STRINGS_A_SPILL = 4096
};

static bool spill(struct string_table *table, struct spur_error *error)
{
    if (!table->has_spill && (table->spill_fd = file_open_temporary(error)) < 0)
        return false;
    table->has_spill = true;
    const size_t entry_bytes = sizeof *table->last.items;
    if (lseek(table->spill_fd, (off_t)(table->spilt_count * entry_bytes), SEEK_SET) < 0 ||
        !file_write_all(table->spill_fd, table->last.items, table->last.count * entry_bytes))
        return fail_errno(error, "cannot keep string references in a temporary file");
    table->spilt_count += table->last.count;
    table->last.count = 0;
    return true;
}

bool string_table_add(struct string_table *table, struct table_string string, const char *bytes,
                      struct spur_error *error)
{
    if (table->count++ >= KEPT_STRINGS)
        return (table->last.count < STRINGS_A_SPILL || spill(table, error)) &&
               (VECTOR_PUSH(&table->last, string) || fail_memory(error));
    string.is_kept = table->text.size + string.size <= KEPT_STRING_BYTES;
    if (string.is_kept) {
        string.offset = table->text.size;
        buffer_append(&table->text, bytes, string.size);
    }
    return (!table->text.failed && VECTOR_PUSH(&table->first, string)) || fail_memory(error);
}

static bool read_exactly(int fd, void *data, size_t size, uint64_t offset, struct spur_error *error)
{
    return file_read_at(fd, data, size, offset) == (ssize_t)size ||
           fail(error, SPUR_EIO, "cannot read back the string that a reference names");
}

const char *string_table_fetch(struct string_table *table, uint64_t number,
                               struct table_string *string, struct spur_error *error)
{
    if (number < KEPT_STRINGS)
        *string = table->first.items[number];
    else if (number - KEPT_STRINGS >= table->spilt_count)
        *string = table->last.items[number - KEPT_STRINGS - table->spilt_count];
    else if (!read_exactly(table->spill_fd, string, sizeof *string,
                           (number - KEPT_STRINGS) * sizeof *string, error))
        return NULL;
    bool is_read =
        (buffer_reserve(&table->fetched, string->size) || fail_memory(error)) &&
        read_exactly(table->input_fd, table->fetched.data, string->size, string->offset, error);
    return is_read ? table->fetched.data : NULL;
}

void string_table_cut(struct string_table *table, uint64_t count)
{
    while (table->first.count > count) {
        const struct table_string *string = &table->first.items[--table->first.count];
        table->text.size -= string->is_kept ? string->size : 0;
    }
    uint64_t later_count = count - table->first.count;
    table->spilt_count = MIN(table->spilt_count, later_count);
    table->last.count = later_count - table->spilt_count;
    table->count = count;
}

void string_table_free(struct string_table *table)
{
    if (table->has_spill)
        close(table->spill_fd);
    VECTOR_FREE(&table->first);
    VECTOR_FREE(&table->last);
    buffer_free(&table->text);
    buffer_free(&table->fetched);
}
