#include "viewer/hex_fields.h"

#include "base/json_writer.h"

enum {
    /* Types share their parts, so a small metadata can have a vast number of paths. */
    MOST_TYPES = 500
};

struct walk {
    struct buffer *out;
    struct buffer path;
    unsigned type_count;
};

static void put_paths(struct walk *walk, const struct spur_type *type)
{
    struct buffer *path = &walk->path;
    size_t size = path->size;
    if (!type || ++walk->type_count > MOST_TYPES)
        return;
    if (type->base == 16 && (type->kind == SPUR_KIND_UNSIGNED || type->kind == SPUR_KIND_SIGNED)) {
        buffer_append(path, "", 1);
        json_add_string(walk->out, NULL, path->failed ? "" : path->data);
        path->size = size;
    }
    for (uint32_t i = 0; i < type->member_count && walk->type_count < MOST_TYPES; i++) {
        if (type->kind == SPUR_KIND_STRUCT)
            buffer_printf(path, ".%s", type->members[i].name);
        put_paths(walk, type->members[i].type);
        path->size = size;
    }
}

void json_put_hex_fields(struct buffer *out, const struct event_class *class)
{
    struct walk walk = {.out = out};
    json_open_array(out, "hex");
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        walk.path.size = 0;
        buffer_puts(&walk.path, scope == SCOPE_PAYLOAD ? "fields" : "context");
        put_paths(&walk, class->scopes[scope]);
    }
    json_close_array(out);
    out->failed |= walk.path.failed;
    buffer_free(&walk.path);
}
