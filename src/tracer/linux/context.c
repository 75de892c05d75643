#include "tracer/linux/context.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/linux/counter.h"

enum {
    MOST_COUNTING_THREADS = 256,
    COUNTER_UNOPENED = 0,
    COUNTER_FAILED = -1,
};

/* Like a seat, it passes to another thread after its own has died, or in a child of fork(). */
struct counters {
    _Atomic int32_t thread_id;
    struct counter {
        _Atomic int fd;
        uint64_t id;
    } items[CONTEXT_COUNT - FIRST_COUNTER];
};

static struct counters all_counters[MOST_COUNTING_THREADS];

/* The program may have closed the descriptor, and may have a file of its own there by now. */
static bool is_ours(const struct counter *counter)
{
    uint64_t id;
    return counter->fd > 0 && ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == counter->id;
}

static struct counters *take_counters(void)
{
    for (struct counters *counters = all_counters; counters < all_counters + MOST_COUNTING_THREADS;
         counters++) {
        int32_t holder = counters->thread_id;
        if ((holder && !spur_thread_is_gone(holder)) ||
            !atomic_compare_exchange_strong(&counters->thread_id, &holder, spur_thread.id))
            continue;
        for (size_t i = 0; i < CONTEXT_COUNT - FIRST_COUNTER; i++) {
            if (is_ours(&counters->items[i]))
                spur_close(counters->items[i].fd);
            counters->items[i].fd = COUNTER_UNOPENED;
        }
        return counters;
    }
    return NULL;
}

static int64_t read_counter(enum context context)
{
    if (!spur_thread.counters || spur_thread.counters->thread_id != (int32_t)spur_thread.id)
        spur_thread.counters = take_counters();
    if (!spur_thread.counters)
        return -1;
    struct counter *counter = &spur_thread.counters->items[context - FIRST_COUNTER];
    /* Marked as failed meanwhile, so that a signal handler does not open a second one. */
    if (!is_ours(counter) && atomic_exchange(&counter->fd, COUNTER_FAILED) != COUNTER_FAILED) {
        int fd = spur_counter_open(context);
        if (fd >= 0)
            ioctl(fd, PERF_EVENT_IOC_ID, &counter->id);
        counter->fd = fd;
    }
    int64_t count;
    return syscall(SYS_read, counter->fd, &count, sizeof count) == sizeof count ? count : -1;
}

static uint64_t read_value(struct context_values *values, const struct attachment *attachment,
                           enum context context)
{
    unsigned cpu = UINT16_MAX;
    unsigned node = UINT16_MAX;
    switch (context) {
    case CONTEXT_THREAD_NAME:
        values->thread_name[0] = '\0';
        prctl(PR_GET_NAME, values->thread_name);
        return strlen(values->thread_name);
    case CONTEXT_CPU:
    case CONTEXT_NUMA_NODE:
#ifdef __GLIBC__
        getcpu(&cpu, &node);
#else
        syscall(SYS_getcpu, &cpu, &node, NULL);
#endif
        values->numbers[CONTEXT_CPU] = cpu;
        values->numbers[CONTEXT_NUMA_NODE] = node;
        values->known |= 1 << CONTEXT_CPU | 1 << CONTEXT_NUMA_NODE;
        return values->numbers[context];
    case CONTEXT_USER:
        return geteuid();
    case CONTEXT_GROUP:
        return getegid();
    case CONTEXT_SEQUENCE:
        return attachment->session.header->sequence++;
    default:
        return context >= FIRST_COUNTER ? read_counter(context) : 0;
    }
}

uint64_t spur_context_get(struct context_values *values, const struct attachment *attachment,
                          enum context context)
{
    if (!(values->known >> context & 1)) {
        int saved_errno = errno;
        values->numbers[context] = read_value(values, attachment, context);
        values->known |= 1u << context;
        errno = saved_errno;
    }
    return values->numbers[context];
}

void spur_context_pack(struct context_values *values, const struct attachment *attachment,
                       struct context_payload *packed)
{
    size_t size_bits = 0;
    memset(packed->words, 0, sizeof packed->words);
    packed->payload = (struct payload){.words = packed->words, .inserts = &packed->thread_name};
    for (uint32_t left = attachment->session.settings.contexts; left; left &= left - 1) {
        enum context context = __builtin_ctz(left);
        uint64_t number = spur_context_get(values, attachment, context);
        if (context == CONTEXT_THREAD_NAME) {
            packed->thread_name = (struct spur_insert){values->thread_name, number, size_bits / 8};
            packed->payload.insert_count = 1;
            number = 0;
        }
        size_bits = spur_pack_bits(packed->words, size_bits, number,
                                   8 * field_word_bytes(&spur_context_fields[context]));
    }
    packed->payload.words_bytes = size_bits / 8;
}
