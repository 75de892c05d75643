#include "formats/formats.h"

#include <strings.h>

#include "base/directory.h"
#include "formats/chrome/chrome.h"
#include "formats/csv/csv.h"
#include "formats/ctf/ctf.h"
#include "formats/ftrace/ftrace.h"
#include "formats/heph/heph.h"
#include "formats/jsonl/jsonl.h"
#include "formats/modmed/modmed.h"
#include "formats/parquet/parquet.h"
#include "formats/perfetto/perfetto.h"
#include "formats/text/text.h"

/* Formats that know a file by its content come first: CTF takes any file beside a "metadata". */
const struct format formats[] = {
    {"text", "txt", .open_printer = text_open_printer},
    {"trace-dat", NULL, .source = &ftrace_source},
    {"perfetto", "pftrace perfetto-trace perfetto", .source = &perfetto_source,
     .exporter = &perfetto_export, .spans = IMPLIES_CALLS},
    {"chrome", "chrome.json", .source = &chrome_source, .exporter = &chrome_export,
     .spans = IMPLIES_CALLS},
    {"jsonl", "jsonl", .source = &jsonl_source, .open_printer = jsonl_open_printer},
    {"heph", "heph", .source = &heph_source, .sink = &heph_sink, .spans = IMPLIES_RECORDS},
    {"modmed-json", "json", .source = &modmed_source, .sink = &modmed_sink},
    {"modmed-tsv", "tsv", .source = &modmed_source, .sink = &modmed_sink},
    {"modmed-xml", "xml", .source = &modmed_source, .sink = &modmed_sink},
    {"modmed-cbor", "cbor", .source = &modmed_source, .sink = &modmed_sink},
    {"ctf1", "ctf", .source = &ctf_source, .sink = &ctf_sink},
    {"ctf2", NULL, .source = &ctf_source, .sink = &ctf_sink},
    {"ctf2-prop", NULL, .source = &ctf_source, .sink = &ctf_sink},
    {"ctf1.6", NULL, .source = &ctf_source, .sink = &ctf_sink},
    {"csv", "csv", .exporter = &csv_export},
    {"parquet", "parquet", .exporter = &parquet_export, .spans = IMPLIES_CALLS},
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

static bool is_listed(const char *list, const char *word)
{
    for (size_t size; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        if (size == strlen(word) && strncasecmp(list, word, size) == 0)
            return true;
    }
    return false;
}

/* The longest extension decides. */
const struct format *format_for_path(const char *path)
{
    for (const char *dot = path_name(path); (dot = strchr(dot, '.')); dot++)
        for (const struct format *format = formats; format->name; format++)
            if (format->extension && is_listed(format->extension, dot + 1))
                return format;
    return NULL;
}
