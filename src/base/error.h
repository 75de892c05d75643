/*
 * The one error convention: a function that can fail returns false or NULL and fills a
 * struct spur_error. Messages read "PLACE: cause; remedy", where PLACE is "FILE:LINE:COLUMN" for
 * text and "FILE: byte N" for binary data.
 */
#ifndef SPUR_BASE_ERROR_H
#define SPUR_BASE_ERROR_H

#include <stdarg.h>

#include "base/compiler.h"
#include "spur/spur.h"

/* Each accepts a NULL error, and escapes control characters, which may come from a trace. */
void error_set(struct spur_error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_vset(struct spur_error *error, int code, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
/* Appends ": " and the text of errno. */
void error_set_errno(struct spur_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* For "return fail(...)". Macros, so that analysers see the false. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_memory(error) (error_set(error, SPUR_ENOMEM, "out of memory"), false)

#endif
