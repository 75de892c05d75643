/* One event, among 1,000 that are declared. */
#include <spur/tracer.h>

#include "timing.h"

#define ONE(name) SPUR_EVENT(bench, name, SPUR_INFO, SPUR_U32(small), SPUR_U64(large))
#define THREE(name) \
    ONE(name##a);   \
    ONE(name##b);   \
    ONE(name##c)
#define NINE(name)  \
    THREE(name##a); \
    THREE(name##b); \
    THREE(name##c)
#define TWENTY_SEVEN(name) \
    NINE(name##a);         \
    NINE(name##b);         \
    NINE(name##c)
#define HUNDRED_ELEVEN(name) \
    TWENTY_SEVEN(name##a);   \
    TWENTY_SEVEN(name##b);   \
    TWENTY_SEVEN(name##c);   \
    TWENTY_SEVEN(name##d);   \
    THREE(name##e)

HUNDRED_ELEVEN(a);
HUNDRED_ELEVEN(b);
HUNDRED_ELEVEN(c);
HUNDRED_ELEVEN(d);
HUNDRED_ELEVEN(e);
HUNDRED_ELEVEN(f);
HUNDRED_ELEVEN(g);
HUNDRED_ELEVEN(h);
HUNDRED_ELEVEN(i);
ONE(pair);

static inline void emit(uint32_t small, uint64_t large)
{
    SPUR_EMIT(bench, pair, small, large);
}

int main(int argc, char **argv)
{
    return time_events(argc, argv, emit);
}
