/* Arm's MPS2 board with the AN385 image, a Cortex-M3, as QEMU has it. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

enum {
    BOARD_HZ = 25000000
};

void board_put(uint8_t byte);
void board_print(const char *text);
/* Calls on_timer() from an interrupt, that many times a second. 0 stops it. */
void board_set_timer(uint32_t rate_hz);
void board_sleep(void);
void board_reset(void);

/* From the second timer, which counts down. */
static inline uint32_t board_cycles(void)
{
    return -*(volatile uint32_t *)0x40001004;
}

/* The board is reset when it returns. */
int main(void);

/* The application, or its scheduler, defines those that it uses. */
void on_timer(void);
void on_service_call(void);
void on_pended_call(void);
void on_systick(void);

#endif
