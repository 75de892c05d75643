#include "tracer/linux/thread_log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/linux/system.h"

bool spur_thread_log_add(struct thread_log *log, const struct thread_sighting *note)
{
    uint32_t number = log->count++, capacity = thread_log_capacity(log);
    struct thread_log_place *place = &log->places[number % capacity];
    place->sequence = 0;
    /* Pairs with the fence in spur_thread_log_read(). */
    atomic_thread_fence(memory_order_release);
    place->note = *note;
    place->sequence = number + 1;
    return atomic_exchange(&log->is_awaited, false) || (number + 1) * 8 % capacity == 0;
}

bool spur_thread_log_read(const struct thread_log *log, uint32_t number,
                          struct thread_sighting *note)
{
    const struct thread_log_place *place = &log->places[number % thread_log_capacity(log)];
    if (place->sequence != number + 1)
        return false;
    *note = place->note;
    note->name[THREAD_NAME_BYTES - 1] = '\0';
    atomic_thread_fence(memory_order_acquire);
    return place->sequence == number + 1;
}

/* The threads of a process */

enum {
    TASK_PATH_BYTES = 64,
    LISTING_WORDS = 128,
};

/* As getdents64 gives it. readdir() would allocate. */
struct task_entry {
    uint64_t inode;
    int64_t offset;
    uint16_t size_bytes;
    uint8_t type;
    char name[];
};

static bool proc_is_ours(void)
{
    char self[TASK_PATH_BYTES] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static char *put_number(char *out, uint32_t number)
{
    if (number > 9)
        out = put_number(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

static bool read_name(char *path, char *path_end, struct thread_sighting *thread)
{
    char line[THREAD_NAME_BYTES + 1];
    memcpy(put_number(path_end, thread->thread_id), "/comm", sizeof "/comm");
    if (!spur_read_text(path, line, sizeof line) || !line[0])
        return false;
    memcpy(thread->name, line, strlen(line) - 1);
    return true;
}

void spur_threads_list(int32_t process_id,
                       bool (*visit)(struct thread_sighting *thread, void *context), void *context)
{
    char path[TASK_PATH_BYTES];
    char *path_end = stpcpy(put_number(stpcpy(path, "/proc/"), process_id), "/task/");
    int fd = proc_is_ours() ? spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0) : -1;
    uint64_t listing[LISTING_WORDS];
    bool goes_on = fd >= 0;
    for (long size_bytes;
         goes_on && (size_bytes = syscall(SYS_getdents64, fd, listing, sizeof listing)) > 0;) {
        for (long at = 0; goes_on && at < size_bytes;) {
            const struct task_entry *entry = (const void *)((const char *)listing + at);
            struct thread_sighting thread = {.thread_id = strtol(entry->name, NULL, 10)};
            at += entry->size_bytes;
            if (thread.thread_id && read_name(path, path_end, &thread))
                goes_on = visit(&thread, context);
        }
    }
    spur_close(fd);
}
