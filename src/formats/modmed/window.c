#include "formats/modmed/window.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "model/limits.h"

/* Without a mark, zero bytes tell: each encoding starts with ASCII. */
static void detect_encoding(struct window *window)
{
    static const struct {
        char mark[5];
        uint8_t size;
        uint8_t zero_bytes; /* a bit for each of the first four */
        enum text_encoding encoding;
    } forms[] = {
        {"\xFF\xFE\0\0", 4, 0xE, ENCODING_UTF32LE},    {"\0\0\xFE\xFF", 4, 0x7, ENCODING_UTF32BE},
        {"\xFF\xFE", 2, 0xA, ENCODING_UTF16LE},        {"\xFE\xFF", 2, 0x5, ENCODING_UTF16BE},
        {"\xEF\xBB\xBF", 3, UINT8_MAX, ENCODING_UTF8},
    };
    char head[4] = {1, 1, 1, 1};
    if (file_read_at(window->fd, head, sizeof head, 0) < 0)
        return;
    unsigned zero_bytes = 0;
    for (unsigned i = 0; i < sizeof head; i++)
        zero_bytes |= head[i] ? 0 : 1u << i;
    for (size_t i = 0; i < COUNT_OF(forms) && !window->is_unicode; i++) {
        bool has_mark = memcmp(head, forms[i].mark, forms[i].size) == 0;
        window->is_unicode = has_mark || zero_bytes == forms[i].zero_bytes;
        window->encoding = window->is_unicode ? forms[i].encoding : ENCODING_UTF8;
        window->next_offset = has_mark ? forms[i].size : 0;
    }
}

bool window_open(struct window *window, const char *path, bool is_text, struct spur_error *error)
{
    *window = (struct window){
        .fd = open(path, O_RDONLY | O_CLOEXEC), .is_text = is_text, .end_offset = UINT64_MAX};
    if (window->fd < 0)
        return fail_errno(error, "%s", path);
    window->path = path;
    if (is_text)
        detect_encoding(window);
    if (!buffer_reserve(&window->bytes, READ_SLACK_BYTES))
        return fail_memory(error);
    memset(window->bytes.data, 0, READ_SLACK_BYTES);
    return true;
}

static bool ends_in_half_a_pair(const struct window *window, size_t size)
{
    size_t high_byte = size - (window->encoding == ENCODING_UTF16LE ? 1 : 2);
    return encoding_unit_bytes(window->encoding) == 2 &&
           (window->wide.data[high_byte] & 0xFC) == 0xD8;
}

bool window_advance(struct window *window, size_t size, struct spur_error *error)
{
    struct buffer *bytes = &window->bytes;
    bytes->size -= window->at;
    memmove(bytes->data, bytes->data + window->at, bytes->size);
    window->at = 0;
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
    size = (size_t)got - ((size_t)got == size && ends_in_half_a_pair(window, size) ? 2 : 0);
    window->next_offset += size;
    bytes->size +=
        is_wide ? utf8_from_wide(end, (uint8_t *)window->wide.data, size, window->encoding) : size;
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
