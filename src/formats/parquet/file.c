#include "formats/parquet/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/own_files.h"
#include "formats/parquet/thrift.h"

#define MAGIC "PAR1"

enum {
    MAGIC_BYTES = 4,
    SPILL_BYTES = 4 << 10,
    COPY_WINDOW_BYTES = 16 << 10,
};

/* The numbers of parquet.thrift: first values, then the fields of each structure. */
enum {
    TYPE_BOOLEAN = 0,
    TYPE_INT32 = 1,
    TYPE_INT64 = 2,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_BYTE_ARRAY = 6,
    REQUIRED = 0,
    OPTIONAL = 1,
    REPEATED = 2,
    CONVERTED_UTF8 = 0,
    CONVERTED_LIST = 3,
    CONVERTED_TIMESTAMP_MICROS = 10,
    CONVERTED_UINT_64 = 14,
    CODEC_ZSTD = 6,

    ELEMENT_TYPE = 1,
    ELEMENT_REPETITION = 3,
    ELEMENT_NAME = 4,
    ELEMENT_CHILD_COUNT = 5,
    ELEMENT_CONVERTED_TYPE = 6,
    ELEMENT_LOGICAL_TYPE = 10,

    LOGICAL_STRING = 1,
    LOGICAL_LIST = 3,
    LOGICAL_TIMESTAMP = 8,
    LOGICAL_INTEGER = 10,
    TIMESTAMP_IS_UTC = 1,
    TIMESTAMP_UNIT = 2,
    UNIT_MICROS = 2,
    INTEGER_WIDTH = 1,
    INTEGER_IS_SIGNED = 2,

    STATISTICS_NULL_COUNT = 3,
    STATISTICS_MAX = 5,
    STATISTICS_MIN = 6,
    STATISTICS_IS_MAX_EXACT = 7,
    STATISTICS_IS_MIN_EXACT = 8,
    STATISTICS_NAN_COUNT = 9,

    COLUMN_TYPE = 1,
    COLUMN_ENCODINGS = 2,
    COLUMN_PATH = 3,
    COLUMN_CODEC = 4,
    COLUMN_VALUE_COUNT = 5,
    COLUMN_PLAIN_SIZE = 6,
    COLUMN_STORED_SIZE = 7,
    COLUMN_DATA_OFFSET = 9,
    COLUMN_DICTIONARY_OFFSET = 11,
    COLUMN_STATISTICS = 12,

    CHUNK_FILE_OFFSET = 2,
    CHUNK_COLUMN = 3,

    GROUP_CHUNKS = 1,
    GROUP_PLAIN_SIZE = 2,
    GROUP_ROW_COUNT = 3,
    GROUP_OFFSET = 5,
    GROUP_STORED_SIZE = 6,

    FOOTER_VERSION = 1,
    FOOTER_SCHEMA = 2,
    FOOTER_ROW_COUNT = 3,
    FOOTER_GROUPS = 4,
    FOOTER_CREATED_BY = 6,
    FOOTER_COLUMN_ORDERS = 7,
    ORDER_OF_TYPE = 1,
};

static unsigned physical_type(const struct schema_node *leaf)
{
    switch (leaf->kind) {
    case NODE_BOOL:
        return TYPE_BOOLEAN;
    case NODE_INTEGER:
    case NODE_MICROSECONDS:
    case NODE_NANOSECONDS:
        return node_is_narrow(leaf) ? TYPE_INT32 : TYPE_INT64;
    case NODE_FLOAT:
        return node_is_narrow(leaf) ? TYPE_FLOAT : TYPE_DOUBLE;
    default:
        return TYPE_BYTE_ARRAY;
    }
}

static void put_meaning(struct thrift *element, const struct schema_node *node)
{
    bool is_list = node->kind == NODE_LIST, is_time = node->kind == NODE_MICROSECONDS;
    bool is_text = node->kind == NODE_STRING || node->kind == NODE_JSON || node->kind == NODE_NAME;
    if (!is_list && !is_time && !is_text && !node_is_unsigned(node))
        return;
    thrift_i32(element, ELEMENT_CONVERTED_TYPE,
               is_text   ? CONVERTED_UTF8
               : is_list ? CONVERTED_LIST
               : is_time ? CONVERTED_TIMESTAMP_MICROS
                         : CONVERTED_UINT_64);
    struct thrift logical = thrift_struct(element, ELEMENT_LOGICAL_TYPE);
    struct thrift details = thrift_struct(&logical, is_text   ? LOGICAL_STRING
                                                    : is_list ? LOGICAL_LIST
                                                    : is_time ? LOGICAL_TIMESTAMP
                                                              : LOGICAL_INTEGER);
    if (is_time) {
        thrift_bool(&details, TIMESTAMP_IS_UTC, true);
        struct thrift unit = thrift_struct(&details, TIMESTAMP_UNIT);
        thrift_empty_struct(&unit, UNIT_MICROS);
        thrift_end(&unit);
    } else if (node_is_unsigned(node)) {
        thrift_field(&details, INTEGER_WIDTH, THRIFT_BYTE);
        thrift_put_byte(details.out, 64);
        thrift_bool(&details, INTEGER_IS_SIGNED, false);
    }
    thrift_end(&details);
    thrift_end(&logical);
}

/* A list has a repeated group, named "list", between itself and its element. */
static size_t count_elements(const struct schema_node *node)
{
    size_t count = 1 + (node->kind == NODE_LIST);
    for (const struct schema_node *child = node->first_child; child; child = child->next)
        count += count_elements(child);
    return count;
}

static void put_elements(struct buffer *out, const struct schema_node *node)
{
    struct thrift element = {out, 0};
    const char *title = node->parent ? node->title : "schema";
    if (node_is_leaf(node))
        thrift_i32(&element, ELEMENT_TYPE, physical_type(node));
    if (node->parent)
        thrift_i32(&element, ELEMENT_REPETITION, node->is_optional ? OPTIONAL : REQUIRED);
    thrift_binary(&element, ELEMENT_NAME, title, strlen(title));
    if (!node_is_leaf(node))
        thrift_i32(&element, ELEMENT_CHILD_COUNT, node->child_count);
    put_meaning(&element, node);
    thrift_end(&element);
    if (node->kind == NODE_LIST) {
        element.latest_id = 0;
        thrift_i32(&element, ELEMENT_REPETITION, REPEATED);
        thrift_binary(&element, ELEMENT_NAME, "list", strlen("list"));
        thrift_i32(&element, ELEMENT_CHILD_COUNT, 1);
        thrift_end(&element);
    }
    for (const struct schema_node *child = node->first_child; child; child = child->next)
        put_elements(out, child);
}

static void put_path(struct buffer *out, const struct schema_node *node)
{
    if (node->depth > 1)
        put_path(out, node->parent);
    thrift_put_bytes(out, node->title, strlen(node->title));
    if (node->kind == NODE_LIST)
        thrift_put_bytes(out, "list", strlen("list"));
}

static void put_statistics(struct thrift *column, const struct schema_node *leaf,
                           const struct chunk *chunk)
{
    struct thrift statistics = thrift_struct(column, COLUMN_STATISTICS);
    thrift_i64(&statistics, STATISTICS_NULL_COUNT, chunk->null_count);
    if (chunk->least.is_known && chunk->greatest.is_known) {
        thrift_binary(&statistics, STATISTICS_MAX, chunk->greatest.bytes, chunk->greatest.size);
        thrift_binary(&statistics, STATISTICS_MIN, chunk->least.bytes, chunk->least.size);
        thrift_bool(&statistics, STATISTICS_IS_MAX_EXACT, chunk->greatest.is_exact);
        thrift_bool(&statistics, STATISTICS_IS_MIN_EXACT, chunk->least.is_exact);
    }
    if (leaf->kind == NODE_FLOAT)
        thrift_i64(&statistics, STATISTICS_NAN_COUNT, chunk->nan_count);
    thrift_end(&statistics);
}

static void put_chunk(struct buffer *out, const struct schema_node *leaf, const struct chunk *chunk,
                      uint64_t offset)
{
    struct thrift outer = {out, 0};
    thrift_i64(&outer, CHUNK_FILE_OFFSET, 0);
    struct thrift column = thrift_struct(&outer, CHUNK_COLUMN);
    thrift_i32(&column, COLUMN_TYPE, physical_type(leaf));
    thrift_list(&column, COLUMN_ENCODINGS, THRIFT_I32, chunk->dictionary_bytes ? 3 : 2);
    buffer_put_varint(out, zigzag(ENCODING_RLE));
    buffer_put_varint(out, zigzag(chunk->encoding));
    if (chunk->dictionary_bytes)
        buffer_put_varint(out, zigzag(ENCODING_PLAIN));
    thrift_list(&column, COLUMN_PATH, THRIFT_BINARY,
                (size_t)leaf->depth + levels_of(leaf).repetition);
    put_path(out, leaf);
    thrift_i32(&column, COLUMN_CODEC, CODEC_ZSTD);
    thrift_i64(&column, COLUMN_VALUE_COUNT, chunk->entry_count);
    thrift_i64(&column, COLUMN_PLAIN_SIZE, chunk->plain_bytes);
    thrift_i64(&column, COLUMN_STORED_SIZE, chunk->stored_bytes);
    thrift_i64(&column, COLUMN_DATA_OFFSET, offset + chunk->dictionary_bytes);
    if (chunk->dictionary_bytes)
        thrift_i64(&column, COLUMN_DICTIONARY_OFFSET, offset);
    put_statistics(&column, leaf, chunk);
    thrift_end(&column);
    thrift_end(&outer);
}

static bool append_to(const struct table_file *file, const char *path, const void *data,
                      size_t size, struct spur_error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool written =
        (fd >= 0 && file_write_all(fd, data, size)) || fail_errno(error, "%s", file->output_name);
    return (fd < 0 || close(fd) == 0 || fail_errno(error, "%s", file->output_name)) && written;
}

static bool append(struct table_file *file, const void *data, size_t size, struct spur_error *error)
{
    file->size_bytes += size;
    return append_to(file, file->path, data, size, error);
}

static bool begin(struct table_file *file, struct spur_error *error)
{
    return file->size_bytes || append(file, MAGIC, MAGIC_BYTES, error);
}

/* NULL without memory. */
static char *spill_path(const struct table_file *file)
{
    char *path;
    return asprintf(&path, "%s.groups", file->path) < 0 ? NULL : path;
}

static bool spill(struct table_file *file, struct spur_error *error)
{
    char *path = spill_path(file);
    bool written = path ? append_to(file, path, file->groups.data, file->groups.size, error)
                        : fail_memory(error);
    free(path);
    buffer_free(&file->groups);
    file->has_spilled = true;
    return written;
}

static bool append_spilled(struct table_file *file, struct spur_error *error)
{
    char *path = spill_path(file), window[COPY_WINDOW_BYTES];
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool sound = (fd >= 0 && unlink(path) == 0) || fail_errno(error, "%s", file->output_name);
    ssize_t size = 1;
    for (uint64_t offset = 0; sound && size > 0; offset += (uint64_t)size)
        sound = (size = file_read_at(fd, window, sizeof window, offset)) < 0
                    ? fail_errno(error, "%s", file->output_name)
                    : append(file, window, (size_t)size, error);
    if (fd >= 0)
        close(fd);
    free(path);
    return sound;
}

bool table_file_add_group(struct table_file *file, const struct buffer *pages,
                          const struct chunk *chunks, size_t row_count, struct spur_error *error)
{
    if (!begin(file, error))
        return false;
    struct thrift group = {&file->groups, 0};
    uint64_t offset = file->size_bytes, plain_bytes = 0;
    thrift_list(&group, GROUP_CHUNKS, THRIFT_STRUCT, file->schema->root.leaf_count);
    for (uint32_t i = 0; i < file->schema->column_count; i++) {
        if (!node_is_leaf(file->schema->nodes[i]))
            continue;
        put_chunk(group.out, file->schema->nodes[i], &chunks[i], offset);
        offset += chunks[i].stored_bytes;
        plain_bytes += chunks[i].plain_bytes;
    }
    thrift_i64(&group, GROUP_PLAIN_SIZE, plain_bytes);
    thrift_i64(&group, GROUP_ROW_COUNT, row_count);
    thrift_i64(&group, GROUP_OFFSET, file->size_bytes);
    thrift_i64(&group, GROUP_STORED_SIZE, pages->size);
    thrift_end(&group);
    file->row_count += row_count;
    file->group_count++;
    return (!file->groups.failed || fail_memory(error)) &&
           append(file, pages->data, pages->size, error) &&
           (file->groups.size < SPILL_BYTES || spill(file, error));
}

static bool flush(struct table_file *file, struct buffer *text, struct spur_error *error)
{
    bool written = text->failed ? fail_memory(error) : append(file, text->data, text->size, error);
    buffer_free(text);
    return written;
}

bool table_file_finish(struct table_file *file, struct spur_error *error)
{
    static const char creator[] = TABLE_CREATOR SPUR_VERSION;
    if (!begin(file, error))
        return false;
    uint64_t start = file->size_bytes;
    struct buffer head = {0};
    struct thrift footer = {&head, 0};
    thrift_i32(&footer, FOOTER_VERSION, 1);
    thrift_list(&footer, FOOTER_SCHEMA, THRIFT_STRUCT, count_elements(&file->schema->root));
    put_elements(&head, &file->schema->root);
    thrift_i64(&footer, FOOTER_ROW_COUNT, file->row_count);
    thrift_list(&footer, FOOTER_GROUPS, THRIFT_STRUCT, file->group_count);
    if (!flush(file, &head, error) || (file->has_spilled && !append_spilled(file, error)))
        return false;

    footer.out = &file->groups;
    thrift_binary(&footer, FOOTER_CREATED_BY, creator, strlen(creator));
    thrift_list(&footer, FOOTER_COLUMN_ORDERS, THRIFT_STRUCT, file->schema->root.leaf_count);
    for (uint32_t i = 0; i < file->schema->root.leaf_count; i++) {
        struct thrift order = {footer.out, 0};
        thrift_empty_struct(&order, ORDER_OF_TYPE);
        thrift_end(&order);
    }
    thrift_end(&footer);
    uint64_t size = file->size_bytes + footer.out->size - start;
    if (size > INT32_MAX)
        return fail(error, SPUR_ELIMIT, "%s: a table has too many row groups; use --shard",
                    file->output_name);
    buffer_append(footer.out, &(uint32_t){htole32((uint32_t)size)}, sizeof(uint32_t));
    buffer_puts(footer.out, MAGIC);
    return flush(file, footer.out, error);
}
