/* Emits from the earliest constructor and the latest destructor that a program may have. */
#include <spur/tracer.h>

SPUR_EVENT(test, stage, SPUR_INFO, SPUR_STR(name));

static __attribute__((constructor(101))) void first(void)
{
    SPUR_EMIT(test, stage, "first");
}

static __attribute__((destructor(101))) void last(void)
{
    SPUR_EMIT(test, stage, "last");
}

int main(void)
{
    return 0;
}
