/* Written against release 1.1, and never changed. With an argument it waits to be killed. */
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include <spur/dynamic.h>
#include <spur/tracer.h>

enum status {
    OK,
    FAIL = -2
};

SPUR_LABELS(status, OK, FAIL);
SPUR_EVENT(old, start, SPUR_NOTICE);
SPUR_EVENT(old, numbers, SPUR_INFO, SPUR_U8(u8), SPUR_U16(u16), SPUR_U32(u32), SPUR_U64(u64),
           SPUR_I8(i8), SPUR_I16(i16), SPUR_I32(i32), SPUR_I64(i64), SPUR_X8(x8), SPUR_X16(x16),
           SPUR_X32(x32), SPUR_X64(x64), SPUR_F32(f32), SPUR_F64(f64), SPUR_PTR(pointer));
SPUR_EVENT(old, others, SPUR_ERROR, SPUR_ENUM(status, status), SPUR_BOOL(flag), SPUR_STR(path),
           SPUR_TEXT(text), SPUR_BYTES(bytes), SPUR_ARRAY(F32, axes, 2), SPUR_SEQUENCE(U16, ports));
SPUR_STATE(old, others, "page[field/path]/status = field/status");
SPUR_EVENT(old, gauge, SPUR_INFO, SPUR_COUNTER(U32, depth), SPUR_FIXED(I16, level, 8));
SPUR_SPAN_EVENT(old, query, SPUR_DEBUG, SPUR_U32(rows));

static void work(void)
{
    static const float axes[] = {0.5f, -9.75f};
    static const uint16_t ports[] = {80, 443};
    SPUR_SPAN(old, query, 20);
    SPUR_EMIT(old, numbers, 1, 2, 3, UINT64_MAX, -1, -2, -3, INT64_MIN, 4, 5, 6, 7, 0.25f, 1e100,
              NULL);
    struct spur_span span = SPUR_SPAN_BEGIN(old, query, 9, 5);
    SPUR_EMIT(old, others, FAIL, true, "/caf\xc3\xa9", "texts", 4, "\1\2", 2, axes, ports, 2);
    SPUR_SPAN_END(span);
    SPUR_LOG(SPUR_WARNING, "retry %d of %s", 2, "/cart");
}

static void declare_late(void)
{
    const struct spur_dynamic_field fields[] = {{.name = "who", .shape = SPUR_SHAPE_STRING},
                                                {.name = "times", .scalar = SPUR_SCALAR_U32}};
    spur_dynamic_emit(spur_dynamic_event("old:late", SPUR_INFO, fields, 2),
                      (union spur_dynamic_value[]){{.text = "you"}, {.u64 = 1}});
}

int main(int argc, char **argv)
{
    SPUR_EMIT(old, start);
    work();
    SPUR_EMIT(old, gauge, 3, -384);
    declare_late();
    SPUR_SNAPSHOT();
    if (argc > 1) {
        printf("%d\n", getpid());
        fflush(stdout);
        pause();
    }
    return !argv[0];
}
