/* Warnings about an expression that cannot do what it seems meant to. */
#ifndef SPUR_QUERY_EXPRESSION_CHECKS_H
#define SPUR_QUERY_EXPRESSION_CHECKS_H

#include "query/expression/bind.h"

struct word_list {
    const char **items;
    size_t count;
    size_t capacity;
};

/* What there is for an expression to name. */
struct vocabulary {
    const struct event_class *const *classes;
    size_t class_count;
    /* Each is empty unless all of its kind are known. */
    struct word_list event_names;
    struct word_list stream_names;
    struct word_list trace_names;
    bool has_numbered_names; /* of spans, which only their events tell, and no list has */
    int64_t start_ns;        /* of the inputs; 0 or less if it is not known */
};

/* Whether a word or a glob may stand for one of those names. */
static inline bool vocabulary_may_number(const struct vocabulary *vocabulary, const char *word)
{
    return vocabulary->has_numbered_names && strpbrk(word, "0123456789*?[");
}

/*
 * Warns of names that no class has, of fields that the event's own names hide, and of operands that
 * do not fit each other. Call it once all classes are known, which for a format with no schema is
 * after reading.
 */
void expression_check(const struct expression *expression, const struct vocabulary *vocabulary,
                      struct notices *notices);

/* The last of those three. */
void check_operands(const struct expression *expression, const struct vocabulary *vocabulary,
                    struct notices *notices);

/* Frees the three lists. */
void vocabulary_free(struct vocabulary *vocabulary);

#endif
