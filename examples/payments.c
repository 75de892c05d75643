/*
 * A service with a rare fault: one payment in 200,000 fails. With the argument "crash", the service
 * aborts at that payment.
 *
 *     cc -O2 payments.c $(pkg-config --cflags --libs spur-tracer) -o payments
 *     spur record -o trace --flight --trigger 'status == "FAILED"' -- ./payments
 *     spur trace/snapshot-1
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <spur/tracer.h>

enum status {
    PAID,
    FAILED
};

SPUR_LABELS(status, PAID, FAILED);
SPUR_EVENT(config, loaded, SPUR_NOTICE, SPUR_STR(bank), SPUR_U32(token_uses));
SPUR_EVENT(pay, charge, SPUR_DEBUG, SPUR_U32(id), SPUR_U32(cents));
SPUR_EVENT(pay, token, SPUR_DEBUG, SPUR_U32(id), SPUR_U32(uses_left));
SPUR_EVENT(pay, result, SPUR_INFO, SPUR_U32(id), SPUR_ENUM(status, status));

enum {
    PAYMENTS = 200000,
    TOKEN_USES = 150000,
    PAYMENTS_PER_BURST = 500,
    PAUSE_US = 1000,
};

static unsigned uses_left = TOKEN_USES;

/* The fault: the bank's token is renewed only after a payment has been refused with it. */
static enum status charge(unsigned id, unsigned cents)
{
    SPUR_EMIT(pay, charge, id, cents);
    SPUR_EMIT(pay, token, id, uses_left);
    if (uses_left == 0) {
        uses_left = TOKEN_USES;
        return FAILED;
    }
    uses_left--;
    return PAID;
}

int main(int argc, char **argv)
{
    bool crashes = argc > 1 && strcmp(argv[1], "crash") == 0;
    SPUR_EMIT(config, loaded, "north", TOKEN_USES);
    for (unsigned id = 0; id < PAYMENTS; id++) {
        enum status status = charge(id, 100 + id % 4999);
        if (status == FAILED && crashes)
            abort();
        SPUR_EMIT(pay, result, id, status);
        if (id % PAYMENTS_PER_BURST == 0)
            usleep(PAUSE_US);
    }
    return 0;
}
