/* Starting up, the UART, the timer, and all that the tracer needs of a C library. */
#include "board.h"

#include <stddef.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define TIMER_CLEAR REGISTER(0x4000000C)
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define CYCLES_CONTROL REGISTER(0x40001000)
#define CYCLES_RELOAD REGISTER(0x40001008)
#define INTERRUPT_ENABLE REGISTER(0xE000E100)
#define RESET_CONTROL REGISTER(0xE000ED0C)

enum {
    TIMER_LINE = 8,
    TIMER_RUNS = 1,
    TIMER_RUNS_AND_INTERRUPTS = 9,
    UART_SENDS = 1,
    UART_IS_FULL = 1,
    RESET_REQUEST = 0x05FA0004,
    SERVICE_CALL_VECTOR = 11,
    PENDED_CALL_VECTOR = 14,
    SYSTICK_VECTOR = 15,
    FIRST_LINE_VECTOR = 16,
};

extern char data_image[], data_start[], data_end[], zeroed_end[], stack_top[];

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
size_t strlen(const char *text);
void reset(void);

#pragma weak on_timer
#pragma weak on_service_call
#pragma weak on_pended_call
#pragma weak on_systick

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = (char)byte;
    return to;
}

size_t strlen(const char *text)
{
    size_t size = 0;
    while (text[size])
        size++;
    return size;
}

void board_put(uint8_t byte)
{
    while (UART_STATE & UART_IS_FULL)
        continue;
    UART_DATA = byte;
}

void board_print(const char *text)
{
    while (*text)
        board_put((uint8_t)*text++);
}

void board_set_timer(uint32_t rate_hz)
{
    if (rate_hz)
        TIMER_VALUE = TIMER_RELOAD = BOARD_HZ / rate_hz - 1;
    TIMER_CONTROL = rate_hz ? TIMER_RUNS_AND_INTERRUPTS : 0;
    INTERRUPT_ENABLE = 1 << TIMER_LINE;
}

void board_sleep(void)
{
    __asm__ volatile("wfi" ::: "memory");
}

void board_reset(void)
{
    while (UART_STATE & UART_IS_FULL)
        continue;
    RESET_CONTROL = RESET_REQUEST;
    for (;;)
        board_sleep();
}

static void take_timer(void)
{
    TIMER_CLEAR = 1;
    on_timer();
}

void reset(void)
{
    memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(data_end, 0, (uintptr_t)zeroed_end - (uintptr_t)data_end);
    UART_DIVIDER = BOARD_HZ / 115200;
    UART_CONTROL = UART_SENDS;
    CYCLES_RELOAD = UINT32_MAX;
    CYCLES_CONTROL = TIMER_RUNS;
    main();
    board_reset();
}

__attribute__((section(".vectors"), used)) static const union {
    char *stack;
    void (*handler)(void);
} vectors[] = {
    {.stack = stack_top},
    {.handler = reset},
    [SERVICE_CALL_VECTOR] = {.handler = on_service_call},
    [PENDED_CALL_VECTOR] = {.handler = on_pended_call},
    [SYSTICK_VECTOR] = {.handler = on_systick},
    [FIRST_LINE_VECTOR + TIMER_LINE] = {.handler = take_timer},
};
