/* It is linked with the example's port. */
#include <spur/bare.h>

#include "board.h"
#include "contestant.h"

SPUR_EVENT(three, one, SPUR_INFO, SPUR_U32(number));
SPUR_EVENT(three, pair, SPUR_INFO, SPUR_U32(small), SPUR_U64(large));
SPUR_EVENT(three, note, SPUR_INFO, SPUR_U8(code), SPUR_STR(text));

void prepare(void)
{
}

void trace_one(uint32_t number)
{
    SPUR_EMIT(three, one, number);
}

void trace_pair(uint32_t small, uint64_t large)
{
    SPUR_EMIT(three, pair, small, large);
}

void trace_note(uint8_t code, const char *text)
{
    SPUR_EMIT(three, note, code, text);
}

void conclude(void)
{
#ifdef FRAMES
    spur_bare_finish(board_put);
#else
    spur_bare_flush();
    size_t size_bytes;
    for (const void *packet; (packet = spur_bare_borrow(&size_bytes)); spur_bare_release())
        deliver(packet, size_bytes);
#endif
}
