#include "model/file_trace.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"

bool file_trace_init(struct file_trace *trace, const char *format, const struct location *location)
{
    *trace = (struct file_trace){
        .clock = {.frequency_hz = NS_PER_S, .shift_ns = location->shift_ns},
        .packet = {.stream = &trace->stream},
        .streams = {&trace->stream},
        .clocks = {&trace->clock},
    };
    const char *path = arena_printf(&trace->arena, "%s", location->path);
    trace->trace = (struct trace){
        .format = format,
        .path = path,
        .title = path ? path_name(path) : NULL,
        .identity.name = path,
        .files = &trace->data,
        .file_count = 1,
        .clocks = trace->clocks,
        .clock_count = 1,
        .streams = trace->streams,
        .stream_count = 1,
    };
    struct stat status;
    trace->data = (struct data_file){.path = path, .name = trace->trace.title};
    if (!location->extents)
        trace->data.size_bytes = stat(location->path, &status) ? 0 : (uint64_t)status.st_size;
    else if ((trace->data.extent = extents_find(location->extents, location->path)))
        trace->data.size_bytes = trace->data.extent->end;
    trace->stream = (struct stream){
        .trace = &trace->trace,
        .name = trace->trace.title,
        .path = path,
        .clock = &trace->clock,
        .range = {SPUR_NO_TIME, SPUR_NO_TIME},
        .part_count = 1,
        .size_bytes = trace->data.size_bytes,
    };
    return shapes_init(&trace->shapes, &trace->trace) && path;
}

void file_trace_free(struct file_trace *trace)
{
    shapes_free(&trace->shapes);
    arena_free(&trace->arena);
}

size_t file_trace_peek(const struct location *location, void *bytes, size_t size)
{
    if (location->is_directory || location->metadata_path)
        return 0;
    int fd = open(location->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t got = file_read_at(fd, bytes, size, 0);
    close(fd);
    return got < 0 ? 0 : (size_t)got;
}
