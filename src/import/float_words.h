/*
 * Spur and Chrome write "NaN", "Infinity" and "-Infinity" in JSON for those numbers, and so they
 * are, unless some event of that name has other text there.
 *
 * Few files have such a word, so the first pass only looks out for one. The second notes which
 * places have other text, and a third is needed if it learns that too late.
 */
#ifndef SPUR_IMPORT_FLOAT_WORDS_H
#define SPUR_IMPORT_FLOAT_WORDS_H

#include "base/table.h"
#include "import/draft.h"

/* Zero it first. It lasts through all passes. */
struct float_words {
    bool are_heeded, needs_pass;
    struct table places;
    char has_floats, has_text; /* their addresses are that table's values */
};

static ALWAYS_INLINE bool is_float_word(struct literal text)
{
    return TEXT_IS(text, "NaN") || TEXT_IS(text, "Infinity") || TEXT_IS(text, "-Infinity");
}

void float_words_convert(struct float_words *words, struct literal name, struct draft_scope *scope);

/* Turns the scope's words into numbers, once its event's name is known. `words` may be NULL. */
static ALWAYS_INLINE void float_words_settle(struct float_words *words, struct literal name,
                                             struct draft_scope *scope)
{
    if (UNLIKELY(words && words->are_heeded))
        float_words_convert(words, name, scope);
}

#endif
