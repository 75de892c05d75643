#include "tracer/core/log.h"

enum {
    NO_POSITION = -1,
    LARGEST_NUMBER = 1 << 24,
};

static bool is_among(char character, const char *set)
{
    while (*set && *set != character)
        set++;
    return *set;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* The format */

static int32_t take_number(const char **at)
{
    int32_t number = 0;
    for (; is_digit(**at); ++*at)
        number = number < LARGEST_NUMBER ? number * 10 + (**at - '0') : number;
    return number;
}

/* The 2$ of %2$s. */
static int32_t take_position(const char **at)
{
    const char *ahead = *at;
    int32_t number = take_number(&ahead);
    if (!number || *ahead != '$')
        return NO_POSITION;
    *at = ahead + 1;
    return number - 1;
}

static struct log_precision take_amount(const char **at, int32_t *next_argument)
{
    if (**at != '*')
        return (struct log_precision){take_number(at), LOG_NO_PRECISION};
    ++*at;
    int32_t position = take_position(at);
    return (struct log_precision){LOG_NO_PRECISION,
                                  position == NO_POSITION ? (*next_argument)++ : position};
}

void spur_log_scan_format(const char *format, uint32_t pointers, int32_t count,
                          struct log_texts *texts)
{
    texts->arguments = 0;
    texts->pointers = (uint16_t)pointers;
    texts->has_precision = false;
    int32_t next_argument = 0;
    for (const char *at = format; *at;) {
        if (*at++ != '%')
            continue;
        int32_t argument = take_position(&at);
        while (is_among(*at, "-+ #0'I"))
            at++;
        take_amount(&at, &next_argument);
        struct log_precision precision = {LOG_NO_PRECISION, LOG_NO_PRECISION};
        bool has_precision = *at == '.';
        if (has_precision) {
            at++;
            precision = take_amount(&at, &next_argument);
        }
        bool has_size = false;
        for (; is_among(*at, "hlLqjzZt"); at++)
            has_size = true;
        char letter = *at;
        at += letter != '\0';
        if (argument == NO_POSITION && !is_among(letter, "%m"))
            argument = next_argument++;
        if (letter != 's' || has_size || argument < 0 || argument >= count ||
            precision.argument >= count || !(pointers >> argument & 1))
            continue;
        texts->arguments |= 1u << argument;
        texts->has_precision |= has_precision;
        texts->precisions[argument] = precision;
    }
}

void spur_log_find_texts(const struct spur_site_class *declaration, struct log_texts *texts)
{
    uint32_t pointers = 0;
    for (size_t i = 0; i < declaration->field_count; i++)
        pointers |= (uint32_t)(declaration->fields[i].scalar == SPUR_SCALAR_PTR) << i;
    spur_log_scan_format(declaration->source->format, pointers, declaration->field_count, texts);
}

/* Names */

/* Returns the end of one argument, as the preprocessor finds it. */
static const char *skip_argument(const char *at)
{
    char quote = '\0';
    for (int depth = 0; *at && (quote || depth || *at != ','); at++) {
        if (quote && *at == '\\' && at[1])
            at++;
        else if (quote ? *at == quote : is_among(*at, "\"'"))
            quote = quote ? '\0' : *at;
        else if (!quote)
            depth += (*at == '(') - (*at == ')');
    }
    return at;
}

/* Joins the words of the text. False if that gives no good name. */
static bool name_after(const char *text, const char *end, char name[LOG_FIELD_NAME_BYTES])
{
    size_t size = 0;
    for (bool in_word = false; text < end; text++) {
        bool was_in_word = in_word;
        in_word = is_digit(*text) || *text == '_' || ((*text | ' ') >= 'a' && (*text | ' ') <= 'z');
        if (is_among(*text, "\"'") || size + 2 >= LOG_FIELD_NAME_BYTES)
            return false;
        if (in_word && !was_in_word && size)
            name[size++] = '_';
        if (in_word)
            name[size++] = *text;
    }
    name[size] = '\0';
    return size && !is_digit(name[0]);
}

static bool starts_with(const char *text, const char *start)
{
    for (; *start && *text == *start; text++)
        start++;
    return !*start;
}

static bool is_free(const struct log_names *names, size_t index)
{
    const char *name = names->fields[index];
    for (size_t i = 0; i < index; i++)
        if (starts_with(name, names->fields[i]) && starts_with(names->fields[i], name))
            return false;
    return !starts_with(name, "arg") || !is_digit(name[3]);
}

static void name_by_position(size_t index, char *name)
{
    __builtin_memcpy(name, "arg", 3);
    name += 3;
    if (index >= 10)
        *name++ = '1';
    *name++ = (char)('0' + index % 10);
    *name = '\0';
}

void spur_log_describe(const struct spur_site_source *source, uint16_t text_arguments,
                       struct class_description *class, struct log_names *names)
{
    static const char prefix[] = "log:";
    size_t size = __builtin_strlen(source->function);
    size = size < LOG_NAME_BYTES - sizeof prefix ? size : LOG_NAME_BYTES - sizeof prefix;
    __builtin_memcpy(names->event, prefix, sizeof prefix - 1);
    __builtin_memcpy(names->event + sizeof prefix - 1, source->function, size);
    names->event[sizeof prefix - 1 + size] = '\0';
    class->name = names->event;
    class->source = *source;

    /* A macro among the arguments may stand for several. Then their texts are of no use. */
    size_t written_count = 0;
    for (const char *at = source->arguments; *(at = skip_argument(at)); at++)
        written_count++;
    const char *end = skip_argument(source->arguments);
    for (size_t i = 0; i < class->field_count; i++) {
        const char *text = end + (*end != '\0');
        end = skip_argument(text);
        if (written_count != class->field_count || !name_after(text, end, names->fields[i]) ||
            !is_free(names, i))
            name_by_position(i, names->fields[i]);
        class->fields[i].name = names->fields[i];
        if (text_arguments >> i & 1) {
            class->fields[i].shape = SPUR_SHAPE_STRING;
            class->fields[i].scalar = SPUR_SCALAR_U8;
        }
    }
}
