/* Records one of the events COUNT times. The other two are linked in all the same. */
#include "board.h"
#include "contestant.h"

#ifndef COUNT
#define COUNT 0
#define EVENT 0
#endif

static volatile int event = EVENT;

void on_timer(void)
{
}

void deliver(const void *packet, uint32_t size_bytes)
{
    for (uint32_t i = 0; i < size_bytes; i++)
        board_put(((const uint8_t *)packet)[i]);
}

int main(void)
{
    prepare();
    for (uint32_t i = 0; i != COUNT; i++) {
        if (event == 0)
            trace_one(i);
        else if (event == 1)
            trace_pair(i, i);
        else
            trace_note((uint8_t)i, "a short note");
    }
    conclude();
    return 0;
}
