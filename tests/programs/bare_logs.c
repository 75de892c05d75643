/* Logs and spans whose layout the bare-metal macros must settle. It is compiled as C and as C++. */
#include <spur/tracer.h>

SPUR_SPAN_EVENT(work, job, SPUR_INFO, SPUR_U8(size), SPUR_STR(name));

#ifdef __cplusplus
template <typename T> T twice(T value)
#else
static int twice(int value)
#endif
{
    SPUR_LOG(SPUR_INFO, "twice %d", value);
    return 2 * value;
}

int main(void)
{
    static const char unended[2] = {'a', 'b'};
    const char *address = (const char *)0x10;
    int calls = 0;
    SPUR_SPAN(work, job, 1, "outer");
    SPUR_LOG(SPUR_INFO, "nothing at all");
    SPUR_LOG(SPUR_INFO, "numbers %d %lu %lld %.2f %c", -1, 2UL, -3LL, 0.5, 'x');
    SPUR_LOG(SPUR_INFO, "strings %s %d %s", "one", ++calls, "two");
    SPUR_LOG(SPUR_INFO, "address %p", (const void *)address);
    SPUR_LOG(SPUR_INFO, "mixed %p %s", (const void *)address, "three");
    SPUR_LOG(SPUR_INFO, "cut %.*s %.1s", 2, unended, unended);
    SPUR_LOG(SPUR_INFO, "escaped %%s %p", (const void *)address);
    struct spur_span span = SPUR_SPAN_BEGIN(work, job, 7, 2, "inner");
    SPUR_SPAN_END(span);
    SPUR_SPAN_END(span);
    return twice(calls);
}
