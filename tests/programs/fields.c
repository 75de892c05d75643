/* Every kind of field, at its limits. It is compiled as C and as C++. */
#include <errno.h>
#include <stdbool.h>

#include <spur/spur.h>
#include <spur/tracer.h>

enum status {
    OK,
    RETRY = -5,
    FAIL = 2
};

SPUR_LABELS(status, OK, RETRY, FAIL);
SPUR_LABELS(cause, EPERM, ENOENT);

SPUR_EVENT(kinds, none, SPUR_EMERGENCY);
SPUR_EVENT(kinds, unsigned, SPUR_ERROR, SPUR_U8(a), SPUR_U16(b), SPUR_U32(c), SPUR_U64(d));
SPUR_EVENT(kinds, signed, SPUR_WARNING, SPUR_I8(a), SPUR_I64(b), SPUR_I16(c), SPUR_I32(d));
SPUR_EVENT(kinds, hex, SPUR_INFO, SPUR_X8(a), SPUR_X16(b), SPUR_X32(c), SPUR_X64(d), SPUR_PTR(e));
SPUR_EVENT(kinds, real, SPUR_DEBUG, SPUR_BOOL(a), SPUR_F32(b), SPUR_F64(c), SPUR_BOOL(d));
SPUR_EVENT(kinds, text, SPUR_INFO, SPUR_STR(a), SPUR_U8(b), SPUR_TEXT(c), SPUR_BYTES(d));
SPUR_EVENT(kinds, lists, SPUR_INFO, SPUR_ARRAY(F32, a, 1 + 2), SPUR_SEQUENCE(I16, b), SPUR_U8(c));
SPUR_EVENT(kinds, labels, SPUR_INFO, SPUR_ENUM(status, a), SPUR_ENUM(cause, b));
SPUR_EVENT(kinds, most, SPUR_INFO, SPUR_U8(a), SPUR_U64(b), SPUR_U8(c), SPUR_U64(d), SPUR_U8(e),
           SPUR_U64(f), SPUR_U8(g), SPUR_U64(h), SPUR_U8(i), SPUR_U64(j), SPUR_U8(k), SPUR_U64(l),
           SPUR_U8(m), SPUR_U64(n), SPUR_U8(o), SPUR_U64(p));
SPUR_EVENT(kinds, unused, SPUR_INFO, SPUR_STR(a));

/* Names that are macros or keywords, and two pairs that join to the same word. */
#define lowercase 1
SPUR_EVENT(lowercase, errno, SPUR_INFO, SPUR_I32(errno), SPUR_U8(struct), SPUR_U8(_event));
SPUR_EVENT(net, rx_done, SPUR_INFO, SPUR_U8(a));
SPUR_EVENT(net_rx, done, SPUR_INFO, SPUR_STR(a));

int main(void)
{
    static const float vector[] = {1.5F, -2, 0};
    static const int16_t samples[] = {-1, 2, INT16_MAX};
    int evaluations = 0;

    SPUR_EMIT(kinds, none);
    SPUR_EMIT(kinds, unsigned, UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX);
    SPUR_EMIT(kinds, signed, INT8_MIN, INT64_MIN, -1, INT32_MAX);
    SPUR_EMIT(kinds, hex, 0xA, 0xBC, 0xDEF, 0x123456789ABCDEF0, (void *)0x1000);
    SPUR_EMIT(kinds, real, true, 0.25F, -1e100, false);
    SPUR_EMIT(kinds, text, "gr\xc3\xbcn", 1, "abcdef", 3, "\x00\xff", 2);
    SPUR_EMIT(kinds, text, NULL, 2, NULL, 9, NULL, 9);
    SPUR_EMIT(kinds, lists, vector, samples, 3, 7);
    SPUR_EMIT(kinds, labels, RETRY, ENOENT);
    SPUR_EMIT(kinds, labels, 9, EPERM);
    SPUR_EMIT(kinds, most, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
    SPUR_EMIT(lowercase, errno, 1, 2, 3);
    if (evaluations == 0)
        SPUR_EMIT(net, rx_done, ++evaluations == 1);
    else
        return 9;
    SPUR_EMIT(net_rx, done, "x");
    return evaluations;
}
