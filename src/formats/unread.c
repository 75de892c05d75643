#include "formats/unread.h"

#include <limits.h>
#include <stdio.h>

#include "model/file_trace.h"

#define STARTS(bytes) bytes, sizeof(bytes) - 1
#define PERF \
    "it was recorded by perf; convert it with: perf data convert --all --to-ctf DIRECTORY -i FILE"

static const struct unread_format {
    const char *member; /* of a directory; or NULL for a file */
    const char *start;
    size_t start_size;
    const char *advice;
} unread_formats[] = {
    {NULL, STARTS("PERFILE2"), PERF},
    {NULL, STARTS("2ELIFREP"), PERF},
    {"perf.data", STARTS("PERFILE2"), PERF},
    {"info", STARTS("Ftrace!"),
     "it was recorded by uftrace; convert it with: uftrace dump --chrome -d DIRECTORY > "
     "trace.json"},
    {NULL, STARTS("# tracer:"),
     "it is ftrace's text; record with trace-cmd, or save the kernel's buffer with: trace-cmd "
     "extract"},
    {NULL, STARTS("Nettrace"),
     "it was recorded by .NET; convert it with: dotnet-trace convert --format Chromium FILE"},
    {NULL,
     STARTS("\x10\0\x04"
            "FxT\x16\0"),
     "it is in Fuchsia's format; convert it with Perfetto's: traceconv json FILE trace.json"},
    {NULL, STARTS("PAR1"),
     "it is Parquet, which Spur writes but does not read; name the trace that it came from"},
};

const char *unread_advice(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(unread_formats); i++) {
        const struct unread_format *format = &unread_formats[i];
        char member[PATH_MAX], start[16];
        snprintf(member, sizeof member, "%s/%s", path, format->member ? format->member : "");
        if (file_trace_peek(&(struct location){.path = format->member ? member : path}, start,
                            sizeof start) >= format->start_size &&
            memcmp(start, format->start, format->start_size) == 0)
            return format->advice;
    }
    return NULL;
}
