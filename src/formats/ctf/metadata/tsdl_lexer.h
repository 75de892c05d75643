/* The tokens of TSDL, with one of lookahead. */
#ifndef SPUR_FORMATS_CTF_METADATA_TSDL_LEXER_H
#define SPUR_FORMATS_CTF_METADATA_TSDL_LEXER_H

#include "formats/ctf/metadata/builder.h"

/* A punctuator of one character is that character. */
enum token_kind {
    TOKEN_END = 256,
    TOKEN_FAULT, /* already reported; no token follows it */
    TOKEN_WORD,
    TOKEN_NUMBER, /* character constants too */
    TOKEN_STRING,
    TOKEN_ARROW,
    TOKEN_ELLIPSIS,
    TOKEN_DEFINE, /* := */
};

/* Those up to KEYWORD_CONST may be part of a type's name. */
enum tsdl_keyword {
    KEYWORD_NONE,
    KEYWORD_C_TYPE, /* int, unsigned and the like, which mean nothing until they are declared */
    KEYWORD_CONST,
    KEYWORD_ALIGN,
    KEYWORD_CALLSITE,
    KEYWORD_CLOCK,
    KEYWORD_ENUM,
    KEYWORD_ENV,
    KEYWORD_EVENT,
    KEYWORD_FLOATING_POINT,
    KEYWORD_INTEGER,
    KEYWORD_STREAM,
    KEYWORD_STRING,
    KEYWORD_STRUCT,
    KEYWORD_TRACE,
    KEYWORD_TYPEALIAS,
    KEYWORD_TYPEDEF,
    KEYWORD_VARIANT,
    KEYWORD_COUNT,
};

struct token {
    int kind;
    enum tsdl_keyword keyword;
    uint32_t at;
    uint32_t size;
    union {
        struct symbol *word;
        uint64_t number;
        const char *string; /* in the schema's arena */
    };
};

struct lexer {
    struct builder *builder;
    const char *cursor;
    struct token token;
    struct token next;
    struct buffer spelling; /* of the token being read, where it has escapes */
};

/* Reads the first token. Call lexer_free() whatever the result. */
bool lexer_start(struct lexer *lexer, struct builder *builder);
void lexer_free(struct lexer *lexer);
void lexer_advance(struct lexer *lexer);

/* Reports that the present token is not what was expected, such as "a name". */
COLD void lexer_report_expected(struct lexer *lexer, const char *expected);
#define reject_token(lexer, expected) (lexer_report_expected(lexer, expected), false)

/* These step over the present token if it is of that kind. Only the second reports if it is not. */
bool lexer_accept(struct lexer *lexer, int kind);
bool lexer_expect(struct lexer *lexer, char punctuator);

#endif
