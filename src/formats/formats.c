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
    {"heph", "heph", &heph_source, &heph_sink, NULL},
    {"modmed-json", "json", &modmed_source, &modmed_sink, NULL},
    {"modmed-tsv", "tsv", &modmed_source, &modmed_sink, NULL},
    {"modmed-xml", "xml", &modmed_source, &modmed_sink, NULL},
    {"modmed-cbor", "cbor", &modmed_source, &modmed_sink, NULL},
    {"ctf1", "ctf", &ctf_source, &ctf_sink, NULL},
    {"ctf2", NULL, &ctf_source, &ctf_sink, NULL},
    {"ctf2-prop", NULL, &ctf_source, &ctf_sink, NULL},
    {"ctf1.6", NULL, &ctf_source, &ctf_sink, NULL},
    {"text", "txt", NULL, NULL, text_open_printer},
    {"jsonl", "jsonl", NULL, NULL, jsonl_open_printer},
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
