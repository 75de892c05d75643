/*
 * Left-over buffers, and images of memory that hold some. They are mostly holes, so an input is the
 * file's size and then pieces of it, each after its offset.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "harness.h"
#include "record/recovery.h"

enum {
    PIECE_BYTES = 64,
    MOST_BYTES = 64 << 20,
};

static void say_nothing(const char *format, ...)
{
    (void)format;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = open("in", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (size_t at = 4; at + 4 + PIECE_BYTES <= size; at += 4 + PIECE_BYTES)
        require(pwrite(fd, data + at + 4, PIECE_BYTES, load_be32(data + at) % MOST_BYTES) > 0);
    require(ftruncate(fd, size < 4 ? 0 : load_be32(data) % MOST_BYTES) == 0);
    close(fd);
    struct spur_error error = {0};
    mkdir("trace", 0700);
    if (!recovery_run("in", "trace", say_nothing, &error))
        harness_check_line(error.message);
    directory_remove("trace");
    return 0;
}
