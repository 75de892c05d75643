/* The tracer that barectf makes from three.yaml, on the least that it needs of a platform. */
#include "board.h"
#include "contestant.h"
#include "three.h"

/* barectf leaves this to its user. */
#define MASKED(call)                                                            \
    do {                                                                        \
        uint32_t state;                                                         \
        __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(state)::"memory"); \
        call;                                                                   \
        __asm__ volatile("msr primask, %0" ::"r"(state) : "memory");            \
    } while (0)

static struct three_core_ctx tracer;
static uint8_t packets[4][512];
static uint32_t closed_count;

static uint32_t read_clock(void *unused)
{
    (void)unused;
    return board_cycles();
}

static int is_full(void *unused)
{
    (void)unused;
    return closed_count == sizeof packets / sizeof *packets;
}

static void open_packet(void *context)
{
    three_packet_set_buf(context, packets[closed_count], sizeof *packets);
    three_core_open_packet(context);
}

static void close_packet(void *context)
{
    three_core_close_packet(context);
    closed_count++;
}

void prepare(void)
{
    struct three_platform_callbacks callbacks = {read_clock, is_full, open_packet, close_packet};
    three_init(&tracer, packets[0], sizeof *packets, callbacks, &tracer);
    three_core_open_packet(&tracer);
}

void trace_one(uint32_t number)
{
    MASKED(three_core_trace_one(&tracer, number));
}

void trace_pair(uint32_t small, uint64_t large)
{
    MASKED(three_core_trace_pair(&tracer, small, large));
}

void trace_note(uint8_t code, const char *text)
{
    MASKED(three_core_trace_note(&tracer, code, text));
}

void conclude(void)
{
    close_packet(&tracer);
    deliver(packets, closed_count * sizeof *packets);
}
