#include "model/window.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "model/limits.h"

static void read_mark(struct window *window)
{
    char head[4];
    ssize_t size = file_read_at(window->fd, head, sizeof head, 0);
    struct text_start start = text_start_of(head, (size_t)MAX(size, 0));
    window->encoding = start.encoding;
    window->next_offset = start.mark_bytes;
    window->is_unicode = start.mark_bytes > 0;
    window->lacks_mark = start.lacks_mark;
}

bool window_open(struct window *window, const char *path, bool is_text, struct spur_error *error)
{
    *window = (struct window){.fd = open(path, O_RDONLY | O_CLOEXEC),
                              .is_text = is_text,
                              .kept_offset = UINT64_MAX,
                              .end_offset = UINT64_MAX};
    if (window->fd < 0)
        return fail_errno(error, "%s", path);
    window->path = path;
    if (is_text)
        read_mark(window);
    if (!buffer_reserve(&window->bytes, READ_SLACK_BYTES))
        return fail_memory(error);
    memset(window->bytes.data, 0, READ_SLACK_BYTES);
    return true;
}

bool window_advance(struct window *window, size_t size, struct spur_error *error)
{
    struct buffer *bytes = &window->bytes;
    if (window->lacks_mark)
        return fail(error, SPUR_EINVALID, UNMARKED_WIDE_TEXT);
    uint64_t kept_at = window->kept_offset - window->first_offset;
    size_t dropped = kept_at < window->at && bytes->size - kept_at <= LIMIT_EVENT_BYTES / 4
                         ? (size_t)kept_at
                         : window->at;
    bytes->size -= dropped;
    memmove(bytes->data, bytes->data + dropped, bytes->size);
    window->at -= dropped;
    window->first_offset += dropped;
    if (bytes->size > LIMIT_EVENT_BYTES)
        return fail(error, SPUR_ELIMIT, "an event is past the limit of %d MiB",
                    LIMIT_EVENT_BYTES >> 20);
    size = (MAX(size, MIN(bytes->size, LIMIT_EVENT_BYTES + 1 - bytes->size)) + 3) & ~(size_t)3;
    bool is_wide = window->encoding != ENCODING_UTF8;
    if (!buffer_reserve(bytes, (is_wide ? 2 * size + 3 : size) + READ_SLACK_BYTES) ||
        (is_wide && !buffer_reserve(&window->wide, size)))
        return fail_memory(error);
    char *end = bytes->data + bytes->size;
    size_t wanted =
        (size_t)MIN(size, window->end_offset - MIN(window->next_offset, window->end_offset));
    ssize_t got =
        file_read_at(window->fd, is_wide ? window->wide.data : end, wanted, window->next_offset);
    if (got < 0)
        return fail_errno(error, "cannot read on");
    if (got == 0 && wanted && window->end_offset != UINT64_MAX)
        return fail(error, SPUR_EIO, "the file shrank while it was being read");
    window->is_last =
        (size_t)got < size && ((size_t)got == wanted || window->end_offset == UINT64_MAX);
    size_t left_bytes = 0;
    end = is_wide ? utf8_from_wide(end, window->wide.data, (size_t)got, window->encoding,
                                   (size_t)got == size ? &left_bytes : NULL)
                  : end + got;
    if (!end)
        return fail_errno(error, "cannot convert it to UTF-8");
    window->next_offset += (size_t)got - left_bytes;
    bytes->size = (size_t)(end - bytes->data);
    memset(bytes->data + bytes->size, 0, READ_SLACK_BYTES);
    window->is_utf8 = window->is_text && utf8_is_valid(bytes->data, bytes->size);
    return true;
}

uint64_t window_measure_fill(const struct window *window)
{
    enum {
        SHORTEST_FILL_BYTES = 16
    };
    uint8_t bytes[4096], fill = 0;
    uint64_t count = 0;
    for (size_t left = 0; left == 0 && count < window->end_offset;) {
        left = (size_t)MIN(window->end_offset - count, (uint64_t)sizeof bytes);
        if (file_read_at(window->fd, bytes, left, window->end_offset - count - left) !=
            (ssize_t)left)
            return 0; /* reading the events will meet it again, and report it */
        if (count == 0 && bytes[left - 1] == 0xFF)
            fill = 0xFF;
        for (; left > 0 && bytes[left - 1] == fill; left--)
            count++;
    }
    return count >= SHORTEST_FILL_BYTES ? count : 0;
}

void window_close(struct window *window)
{
    if (window->path)
        close(window->fd);
    buffer_free(&window->bytes);
    buffer_free(&window->wide);
}
