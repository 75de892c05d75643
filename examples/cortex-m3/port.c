/* The tracer's port to any Cortex-M, with SysTick running free as its clock. */
#include <spur/bare.h>

#include "board.h"

#define SYSTICK_VALUE (*(volatile uint32_t *)0xE000E018)

#ifdef FLIGHT_RECORDER
SPUR_PORT(1, 4, 512, SPUR_OVERWRITE, BOARD_HZ, 24);
#else
SPUR_PORT(1, 4, 512, SPUR_DISCARD, BOARD_HZ, 24);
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

/* SysTick counts down. */
uint64_t spur_port_clock(void)
{
    return -SYSTICK_VALUE;
}

/* The number of the exception, or 0 in thread mode. */
uint32_t spur_port_context(void)
{
    uint32_t number;
    __asm__ volatile("mrs %0, ipsr" : "=r"(number));
    return number;
}
