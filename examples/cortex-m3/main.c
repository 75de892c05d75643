/* A pump: a timer's interrupt samples the pressure, and the main loop acts on it. */
#include <spur/bare.h>

#include "board.h"

enum valve {
    CLOSED,
    OPEN
};

SPUR_LABELS(valve, CLOSED, OPEN);
SPUR_EVENT(pump, sample, SPUR_DEBUG, SPUR_U32(number), SPUR_U16(pressure));
SPUR_EVENT(pump, valve, SPUR_INFO, SPUR_ENUM(valve, position));
SPUR_SPAN_EVENT(pump, control, SPUR_DEBUG, SPUR_U32(number));

enum {
    SAMPLE_HZ = 20,
    SAMPLE_COUNT = 60,
    MOST_PRESSURE = 900,
};

static volatile uint32_t sample_count;

static uint16_t pressure_at(uint32_t number)
{
    return (uint16_t)(number * 130 % 1000);
}

void on_timer(void)
{
    SPUR_EMIT(pump, sample, sample_count, pressure_at(sample_count));
    if (++sample_count == SAMPLE_COUNT)
        board_set_timer(0);
}

static void control(uint32_t number)
{
    SPUR_SPAN(pump, control, number);
    int pressure = pressure_at(number);
    if (pressure > MOST_PRESSURE)
        SPUR_LOG(SPUR_WARNING, "pressure %d is too high in the %s", pressure, "tank");
    SPUR_EMIT(pump, valve, pressure > MOST_PRESSURE ? OPEN : CLOSED);
}

/* Masked, so that the last interrupt cannot come between the test and the sleep. */
static void await_sample(uint32_t number)
{
    while (sample_count <= number) {
        uintptr_t state = spur_port_mask();
        if (sample_count <= number)
            board_sleep();
        spur_port_unmask(state);
    }
}

int main(void)
{
    board_print("pump: starting\n");
    board_set_timer(SAMPLE_HZ);
    for (uint32_t number = 0; number < SAMPLE_COUNT; number++) {
        await_sample(number);
        control(number);
#ifndef FLIGHT_RECORDER
        spur_bare_send(board_put);
#endif
    }
#ifdef FLIGHT_RECORDER
    board_print("pump: stuck\n");
    for (;;)
        board_sleep();
#else
    spur_bare_finish(board_put);
    return 0;
#endif
}
