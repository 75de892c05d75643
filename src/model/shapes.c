#include "model/shapes.h"

enum {
    MOST_SHAPES = 4096,
    MOST_KEPT_BYTES = 8 << 20,
};

/* A key is the level and the extras, the name, then a scope, a type and a name for each member. */
static ALWAYS_INLINE void add_name(struct shape *shape, const void *before, size_t before_size,
                                   const char *name, size_t size)
{
    struct buffer *key = &shape->key;
    size_t most = before_size + 3 * size + 1;
    if (UNLIKELY(key->capacity - key->size < most) && !buffer_reserve(key, most))
        return;
    char *out = mempcpy(key->data + key->size, before, before_size);
    for (size_t i = 0; i < size; i++) {
        if (LIKELY(name[i]))
            *out++ = name[i];
        else
            out = mempcpy(out, "\xEF\xBF\xBD", 3);
    }
    *out++ = '\0';
    key->size = (size_t)(out - key->data);
}

void shape_start(struct shape *shape, const char *name, size_t size, int level, unsigned extras)
{
    shape->key.size = shape->counts[0] = shape->counts[1] = 0;
    add_name(shape, (const uint8_t[]){(uint8_t)(level + 1), (uint8_t)extras}, 2, name, size);
}

static ALWAYS_INLINE void add_member(struct shape *shape, bool is_field, const char *name,
                                     size_t size, const struct spur_type *type)
{
    uint8_t before[1 + sizeof type] = {is_field};
    memcpy(before + 1, &type, sizeof type);
    add_name(shape, before, sizeof before, name, size);
    shape->counts[is_field]++;
}

void shape_add_context(struct shape *shape, const char *name, size_t size,
                       const struct spur_type *type)
{
    add_member(shape, false, name, size, type);
}

void shape_add_field(struct shape *shape, const char *name, size_t size,
                     const struct spur_type *type)
{
    add_member(shape, true, name, size, type);
}

static bool copy_values(const struct event *event, struct spur_value *frame, struct arena *arena,
                        struct spur_error *error)
{
    (void)arena, (void)error;
    for (uint32_t i = 0; i < event->class->frame_size; i++)
        frame[i] = event->values[i];
    return true;
}

static struct event_class *make_class(const struct shape *shape, const struct shapes *shapes,
                                      struct arena *arena)
{
    uint32_t count = shape->counts[0] + shape->counts[1];
    const char *key = arena_copy(arena, shape->key.data, shape->key.size);
    struct event_class *class = ARENA_NEW(arena, struct event_class);
    struct spur_type *scopes = ARENA_ARRAY(arena, struct spur_type, 2);
    struct member *members = ARENA_ARRAY(arena, struct member, count);
    if (!key || !class || !scopes || !members)
        return NULL;
    unsigned extras = (uint8_t)key[1];
    *class = (struct event_class){
        .decode = shapes->decode,
        .index = OWN_CLASS_INDEX,
        .name = key + 2,
        .level = key[0] - 1,
        .scopes = {[SCOPE_SPECIFIC_CONTEXT] = shape->counts[0] ? &scopes[0] : NULL,
                   [SCOPE_PAYLOAD] = &scopes[1]},
        .annotations.phase = extras & AS_BEGIN ? PHASE_BEGIN
                             : extras & AS_END ? PHASE_END
                                               : PHASE_WHOLE,
        .trace = shapes->trace,
    };
    const char *name = class->name;
    for (uint32_t i = 0; i < count; i++) {
        name += strlen(name) + 2;
        memcpy(&members[i].type, name, sizeof members[i].type);
        members[i].name = name += sizeof members[i].type;
    }
    for (int i = 0; i < 2; i++)
        scopes[i] = (struct spur_type){.kind = SPUR_KIND_STRUCT,
                                       .member_count = shape->counts[i],
                                       .members = members + (i ? shape->counts[0] : 0)};
    class->duration_end = extras & WITH_DURATION ? ++count : 0;
    class->message_end = extras & WITH_MESSAGE ? ++count : 0;
    class->annex_end = extras & WITH_ANNEX ? ++count : 0;
    class->frame_size = count;
    return class;
}

bool shapes_init(struct shapes *shapes, struct trace *trace)
{
    *shapes =
        (struct shapes){.mutex = PTHREAD_MUTEX_INITIALIZER, .trace = trace, .decode = copy_values};
    trace->classes = arena_take(&shapes->arena, MOST_SHAPES * sizeof *trace->classes);
    trace->classes_to_come = MOST_SHAPES;
    trace->is_formless = true;
    return trace->classes != NULL;
}

void shapes_free(struct shapes *shapes)
{
    table_free(&shapes->known);
    arena_free(&shapes->arena);
}

const struct event_class *shapes_find(struct shapes *shapes, const struct shape *shape,
                                      struct arena *batch_arena)
{
    const struct buffer *key = &shape->key;
    struct trace *trace = shapes->trace;
    if (key->failed)
        return NULL;
    pthread_mutex_lock(&shapes->mutex);
    struct event_class *class = table_get(&shapes->known, key->data, key->size);
    if (UNLIKELY(!class) && trace->class_count < MOST_SHAPES &&
        shapes->kept_bytes + key->size <= MOST_KEPT_BYTES) {
        class = make_class(shape, shapes, &shapes->arena);
        if (class && table_put(&shapes->known, key->data, key->size, class)) {
            class->id = trace->class_count;
            class->index = (uint32_t)(trace->first_class_index + trace->class_count);
            trace->classes[trace->class_count++] = class;
            shapes->kept_bytes += key->size;
        }
    }
    pthread_mutex_unlock(&shapes->mutex);
    return class ? class : make_class(shape, shapes, batch_arena);
}
