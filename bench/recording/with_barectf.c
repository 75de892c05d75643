/* The tracer that barectf makes from pair.yaml, for one thread. Nothing drains its one packet. */
#include "pair.h"
#include "timing.h"

static struct pair_core_ctx tracer;
static uint8_t packet[256 << 10];

static uint64_t read_clock(void *unused)
{
    (void)unused;
    return read_ticks();
}

static int is_full(void *unused)
{
    (void)unused;
    return 0;
}

static void open_packet(void *context)
{
    pair_core_open_packet(context);
}

static void close_packet(void *context)
{
    pair_core_close_packet(context);
}

static inline void emit(uint32_t small, uint64_t large)
{
    pair_core_trace_pair(&tracer, small, large);
}

int main(int argc, char **argv)
{
    struct pair_platform_callbacks callbacks = {read_clock, is_full, open_packet, close_packet};
    pair_init(&tracer, packet, sizeof packet, callbacks, &tracer);
    open_packet(&tracer);
    return time_events(argc, argv, emit);
}
