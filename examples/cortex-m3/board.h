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

/* The application defines these. The board is reset when main() returns. */
int main(void);
void on_timer(void);

#endif
