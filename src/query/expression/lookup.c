/* Works out a state(...) for an event. */
#include "base/digits.h"
#include "model/limits.h"
#include "query/expression/probe.h"

/* Returns NULL if there is no key, or no room for it. */
static char *put_key(char *out, const char *end, const struct filter_value *key)
{
    if (filter_is_integer(key) && !key->is_truth)
        return key->kind == FILTER_SIGNED ? put_signed(out, key->as.i64)
                                          : put_unsigned(out, key->as.u64);
    if (key->kind == FILTER_TEXT)
        return state_put_key_text(out, end, (struct state_value){key->as.text, key->size});
    struct buffer value = {0}, text = {0};
    state_value_encode(key, &value);
    state_value_put_key((struct state_value){value.data, value.size}, &text);
    out = text.size && !value.failed && text.size <= (size_t)(end - out)
              ? mempcpy(out, text.data, text.size)
              : NULL;
    buffer_free(&value);
    buffer_free(&text);
    return out;
}

struct filter_value load_from_state(const struct load *load, const struct event *event,
                                    const struct spur_value *frame)
{
    static const struct filter_value missing = {.kind = FILTER_MISSING};
    char path[LIMIT_LOOKUP_BYTES + NUMBER_ROOM], *out = path;
    const char *end = path + LIMIT_LOOKUP_BYTES;
    const struct binding *key = load->keys;
    for (const struct lookup_step *step = load->lookup->steps; step; step = step->next) {
        if (out + step->name_size >= end)
            return missing;
        out = mempcpy(out, step->name, step->name_size);
        if (!step->key)
            continue;
        struct filter_value value = binding_value(key++, event, frame);
        *out++ = '[';
        if (!(out = put_key(out, end, &value)))
            return missing;
        *out++ = ']';
    }
    return event->time_ns == SPUR_NO_TIME
               ? missing
               : history_find(&load->lookup->history, path, (size_t)(out - path), event->time_ns);
}
