#include "formats/ctf/metadata/salvage.h"

#include "formats/ctf/metadata/dialects.h"

enum {
    MOST_DROPPED = 16
};

struct scan {
    const char *complete_end; /* of the last whole declaration */
    const char *complete_start;
    bool is_cut;     /* another has begun after it */
    bool has_stream; /* a whole one is a stream block of TSDL */
};

/* Returns the last character of the string or comment that starts here, or that character itself.
 */
static const char *pass_quoted(const char *at, const char *end, bool is_json)
{
    const char *close = NULL;
    if (*at == '"') {
        for (close = at + 1; close < end && *close != '"';)
            close += 1 + (*close == '\\');
    } else if (!is_json && at[0] == '/' && at[1] == '*') {
        close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
        close = close ? close + 1 : end;
    } else if (!is_json && at[0] == '/' && at[1] == '/') {
        close = memchr(at, '\n', (size_t)(end - at));
        close = close ? close : end - 1;
    }
    return close ? MIN(close, end) : at;
}

/* It stops after the declaration that reaches past `enough`. */
static struct scan scan_declarations(const char *at, const char *end, const char *enough,
                                     bool is_json)
{
    struct scan scan = {0};
    const char *start = NULL;
    for (size_t depth = 0; at < end; at++) {
        const char *last = pass_quoted(at, end, is_json);
        if (!start && (last == at || last == end) && !strchr(METADATA_BLANKS, *at))
            start = at;
        depth += *at == '{';
        depth -= *at == '}' && depth;
        if (start && depth == 0 && *at == (is_json ? '}' : ';')) {
            scan.has_stream |= strncmp(start, "stream", strlen("stream")) == 0;
            scan.complete_end = at + 1;
            scan.complete_start = start;
            start = NULL;
            if (at >= enough)
                break;
        }
        at = MIN(last, end - 1);
    }
    scan.is_cut = start != NULL;
    return scan;
}

struct ctf_schema *ctf_metadata_salvage(const char *path, const void *data, size_t size,
                                        struct spur_error *error)
{
    struct buffer text = {0};
    struct notices repeated = {0};
    struct ctf_schema *schema = NULL;
    struct spur_error second = {0};
    bool is_whole = error->code != SPUR_EINVALID ||
                    ctf_metadata_unwrap(path, data, size, &text, &repeated, &second);
    buffer_append(&text, "", 1);
    if (!text.failed) {
        char first = text.data[strspn(text.data, METADATA_BLANKS)];
        bool is_array = first == '[', is_json = is_array || first == CTF2_RECORD_SEPARATOR;
        const char *end = text.data + strlen(text.data);
        struct scan scan = scan_declarations(text.data, end, end, is_json);
        bool is_cut = !is_whole || (is_array ? scan.complete_end && !strchr(scan.complete_end, ']')
                                             : scan.is_cut);
        /* With no stream block, TSDL would take the events to have no header. */
        if (scan.complete_end &&
            (is_cut || (is_array && scan.is_cut && strchr(scan.complete_end, '{'))) &&
            (is_json || scan.has_stream)) {
            size_t line = 1;
            text.size = (size_t)(scan.complete_end - text.data);
            for (size_t i = 0; i < text.size; i++)
                line += text.data[i] == '\n';
            buffer_puts(&text, is_array ? "]" : "\n");
            schema = ctf_metadata_parse(path, text.data, text.size, &repeated, &second);
            if (schema)
                error_set(
                    error, error->code,
                    "%s; it seems cut short, so only its declarations up to line %zu are used",
                    error->message, line);
        }
    }
    if (text.failed || second.code == SPUR_ENOMEM)
        error_set(error, SPUR_ENOMEM, "%s: out of memory", path);
    notices_free(&repeated);
    buffer_free(&text);
    return schema;
}

/* Lines keep their numbers. False if the offset is not within the declaration of an event class. */
static bool blank_event_class(char *text, uint32_t at)
{
    static const char kind[] = "\"event-record-class\"";
    size_t size = strlen(text);
    bool is_json = text[strspn(text, METADATA_BLANKS)] == CTF2_RECORD_SEPARATOR;
    struct scan scan = scan_declarations(text, text + size, text + MIN(at, size), is_json);
    const char *start = scan.complete_start, *end = scan.complete_end;
    if (!start || start > text + at || end <= text + at ||
        !(is_json ? memmem(start, (size_t)(end - start), kind, strlen(kind)) != NULL
                  : strncmp(start, "event", strlen("event")) == 0))
        return false;
    for (char *each = text + (start - text); each < end; each++)
        *each = *each == '\n' ? '\n' : ' ';
    return true;
}

static bool has_event_id(const struct ctf_type *type)
{
    bool has_id = type && type->roles & CTF_ROLE_BIT(CTF_ROLE_EVENT_CLASS_ID);
    for (uint32_t i = 0; type && i < type->member_count && !has_id; i++)
        has_id = has_event_id(type->members[i].type);
    return has_id;
}

/* With no ID in their headers, the events of a class that is gone would pass for another's. */
static bool is_of_use(const struct ctf_schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        if (stream->event_class_count && !has_event_id(stream->event_header.root))
            return false;
        count += stream->event_class_count;
    }
    return count > 0;
}

struct ctf_schema *ctf_metadata_drop_invalid(const char *path, const void *data, size_t size,
                                             struct spur_error *error)
{
    struct buffer text = {0};
    struct notices repeated = {0};
    struct ctf_schema *schema = NULL;
    struct spur_error second = {0};
    bool goes_on = (error->code == SPUR_EINVALID || error->code == SPUR_EUNSUPPORTED) &&
                   ctf_metadata_unwrap(path, data, size, &text, &repeated, &second);
    buffer_append(&text, "", 1);
    int count = 0;
    for (uint32_t at; goes_on && !text.failed && count <= MOST_DROPPED; count += goes_on) {
        schema = ctf_metadata_try(path, text.data, text.size, &repeated, &second, &at);
        goes_on = !schema && second.code != SPUR_ENOMEM && blank_event_class(text.data, at);
    }
    if (schema && !is_of_use(schema)) {
        ctf_schema_free(schema);
        schema = NULL;
    }
    if (schema && count == 1)
        error_set(error, error->code, "%s; that event class is left out", error->message);
    else if (schema)
        error_set(error, error->code, "%s; that and %d more invalid event classes are left out",
                  error->message, count - 1);
    else if (text.failed || second.code == SPUR_ENOMEM)
        error_set(error, SPUR_ENOMEM, "%s: out of memory", path);
    notices_free(&repeated);
    buffer_free(&text);
    return schema;
}
