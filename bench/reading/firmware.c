/* usage: firmware EVENTS > STREAM. Drives the tracer that barectf makes from firmware.yaml. */
#include <stdio.h>
#include <stdlib.h>

#include "barectf.h"

static struct barectf_core_ctx tracer;
static uint8_t packet[1024];
static uint64_t cycles;

static uint64_t read_clock(void *unused)
{
    (void)unused;
    return cycles;
}

static int is_full(void *unused)
{
    (void)unused;
    return 0;
}

static void open_packet(void *unused)
{
    (void)unused;
    barectf_core_open_packet(&tracer);
}

static void close_packet(void *unused)
{
    (void)unused;
    barectf_core_close_packet(&tracer);
    fwrite(packet, sizeof packet, 1, stdout);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct barectf_platform_callbacks callbacks = {read_clock, is_full, open_packet, close_packet};
    barectf_init(&tracer, packet, sizeof packet, callbacks, NULL);
    open_packet(NULL);
    uint64_t random = 1;
    for (uint64_t left = strtoull(argv[1], NULL, 10); left > 0; left--) {
        random = random * 6364136223846793005 + 1442695040888963407;
        uint32_t part = (uint32_t)(random >> 24);
        cycles += 20 + (random >> 16 & 255);
        if (random >> 63)
            barectf_trace_sample(&tracer, part & 7, (int16_t)((part >> 3) % 8192 - 4096),
                                 cycles * 3);
        else if (random >> 62)
            barectf_trace_interrupt(&tracer, part & 63, part >> 6 & 1);
        else
            barectf_trace_motor(&tracer, part & 3, part >> 2 & 2047);
    }
    close_packet(NULL);
    return fflush(stdout) != 0;
}
