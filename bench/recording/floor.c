/* The least that a tracer could do: read the counter, check for room, and store 16 bytes. */
#include "timing.h"

struct record {
    uint32_t time_ticks;
    uint32_t small;
    uint64_t large;
};

enum {
    RECORDS = 1 << 14
};

/* Not static, so that the compiler keeps the stores. */
struct record records[RECORDS];
struct record *next_record = records;

static __attribute__((noinline)) void emit(uint32_t small, uint64_t large)
{
    uint64_t time_ticks = read_ticks();
    if (next_record == records + RECORDS)
        next_record = records;
    *next_record++ = (struct record){(uint32_t)time_ticks, small, large};
}

int main(int argc, char **argv)
{
    return time_events(argc, argv, emit);
}
