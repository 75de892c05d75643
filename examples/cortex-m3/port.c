/*
 * The tracer's port to any Cortex-M. Its clock is a timer that runs free and has no other use.
 * SysTick would not do: a scheduler reloads it, and the trace's times would then be false.
 */
#include <spur/bare.h>

#include "board.h"

#ifdef FLIGHT_RECORDER
SPUR_PORT(1, 4, 512, SPUR_OVERWRITE, BOARD_HZ, 32);
#else
SPUR_PORT(1, 4, 512, SPUR_DISCARD, BOARD_HZ, 32);
#endif

uintptr_t spur_port_mask(void)
{
    uintptr_t state;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(state)::"memory");
    return state;
}

void spur_port_unmask(uintptr_t state)
{
    __asm__ volatile("msr primask, %0" ::"r"(state) : "memory");
}

uint64_t spur_port_clock(void)
{
    return board_cycles();
}

/* The number of the exception, or 0 in thread mode. */
uint32_t spur_port_context(void)
{
    uint32_t number;
    __asm__ volatile("mrs %0, ipsr" : "=r"(number));
    return number;
}
