#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/aliases.h"
#include "base/unicode.h"

void error_vset(struct spur_error *error, int code, const char *format, va_list arguments)
{
    if (!error)
        return;
    /* A separate buffer, because an argument may be the old message. */
    char raw[sizeof error->message];
    vsnprintf(raw, sizeof raw, format, arguments);
    aliases_apply(raw, sizeof raw);
    text_make_printable(error->message, sizeof error->message, raw, "");
    error->code = code;
}

void error_set(struct spur_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, code, format, arguments);
    va_end(arguments);
}

void error_set_errno(struct spur_error *error, const char *format, ...)
{
    int number = errno;
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, SPUR_EIO, format, arguments);
    va_end(arguments);
    char cause[128];
    error_set(error, number == ENOMEM ? SPUR_ENOMEM : SPUR_EIO, "%s: %s", error->message,
              strerror_r(number, cause, sizeof cause));
}
