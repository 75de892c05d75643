/* A JSON text as a tree, for documents that fit memory and are read out of order. */
#ifndef SPUR_BASE_JSON_TREE_H
#define SPUR_BASE_JSON_TREE_H

#include "base/arena.h"
#include "base/json.h"

/* Strings and keys end with a NUL, so one that has \u0000 in it is cut there. */
struct json_value {
    uint8_t kind; /* an enum json_kind, up to JSON_OBJECT */
    bool is_negative;
    bool is_visited; /* for the caller, to find what it has not looked at */
    uint32_t count;  /* of elements or members */
    uint32_t at;     /* the offset of the value */
    uint32_t key_at;
    const char *key; /* NULL unless it is a member of an object */
    struct json_value *next;
    union {
        uint64_t magnitude;       /* of a JSON_INTEGER */
        const char *text;         /* of a string, or of any other number */
        struct json_value *first; /* of an array or object; in order, with repeated keys kept */
    };
};

struct json_fault {
    int code; /* an enum spur_error_code */
    uint32_t at;
    const char *cause; /* a constant */
};

/*
 * Parses the bytes of text from `start` up to `end`, which must hold exactly one value. Offsets
 * count from text. The tree lives in the arena. Returns NULL after filling the fault.
 */
struct json_value *json_parse(struct arena *arena, const char *text, uint32_t start, uint32_t end,
                              struct json_fault *fault);

/* Returns the first member with the key. NULL if there is none, or object is NULL or no object. */
struct json_value *json_member(const struct json_value *object, const char *key);

static inline int128_t json_integer(const struct json_value *value)
{
    return value->is_negative ? -(int128_t)value->magnitude : (int128_t)value->magnitude;
}

#endif
