#include "formats/formats.h"

#include <strings.h>

#include "base/directory.h"
#include "formats/ctf/ctf.h"
#include "formats/heph/heph.h"
#include "formats/jsonl/jsonl.h"
#include "formats/modmed/modmed.h"
#include "formats/text/text.h"

/* Formats that know a file by its content come first: CTF takes any file beside a "metadata". */
const struct format formats[] = {
    {"heph", "heph", .source = &heph_source, .sink = &heph_sink, .spans = IMPLIES_RECORDS},
    {"modmed-json", "json", .source = &modmed_source, .sink = &modmed_sink},
    {"modmed-tsv", "tsv", .source = &modmed_source, .sink = &modmed_sink},
    {"modmed-xml", "xml", .source = &modmed_source, .sink = &modmed_sink},
    {"modmed-cbor", "cbor", .source = &modmed_source, .sink = &modmed_sink},
    {"ctf1", "ctf", .source = &ctf_source, .sink = &ctf_sink},
    {"ctf2", NULL, .source = &ctf_source, .sink = &ctf_sink},
    {"ctf2-prop", NULL, .source = &ctf_source, .sink = &ctf_sink},
    {"ctf1.6", NULL, .source = &ctf_source, .sink = &ctf_sink},
    {"text", "txt", .open_printer = text_open_printer},
    {"jsonl", "jsonl", .open_printer = jsonl_open_printer},
    {0},
};

_Static_assert(COUNT_OF(formats) <= MOST_FORMATS, "lists of their names have room for all");

const struct format *format_named(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

const struct format *format_for_path(const char *path)
{
    const char *dot = strrchr(path_name(path), '.');
    for (const struct format *format = formats; dot && format->name; format++)
        if (format->extension && strcasecmp(format->extension, dot + 1) == 0)
            return format;
    return NULL;
}
