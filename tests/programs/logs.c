/* Logs and spans, as C and as C++. Each log statement also prints what it should read as. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <spur/tracer.h>

SPUR_SPAN_EVENT(shop, query, SPUR_INFO, SPUR_U32(rows), SPUR_STR(table));
SPUR_SPAN_EVENT(shop, wait, SPUR_DEBUG);
SPUR_EVENT(shop, stock, SPUR_INFO, SPUR_U8(left));
SPUR_STATE(shop, stock, "shop/stock = field/left");
SPUR_STATE(shop, stock, "shop/seen = shop/stock");

#define BOTH(...)                     \
    SPUR_LOG(SPUR_INFO, __VA_ARGS__); \
    printf(__VA_ARGS__);              \
    puts("")

struct order {
    int id;
    unsigned flags : 3;
};

static void logs(const struct order *order, const char *path)
{
    /* With no NUL, so that a sanitizer sees any read past the precision. */
    char *letters = (char *)malloc(3);
    if (letters)
        memset(letters, 'a', 3);
    short small = -2;
    BOTH("nothing, 100%% \"quoted\"");
    BOTH("%d %u %ld %zu %" PRIu64, -1, 2u, -3L, sizeof(int), UINT64_MAX);
    BOTH("%c %hd %x %5.2f %g %Lg", 'x', small, order->flags, 0.5f, 1e100, 2.5L);
    BOTH("%s, %.2s, %.*s, %-6s| %d", path, letters, 3, letters, "left", 7);
    BOTH("%p %s %*d", (void *)letters, path, 4, 1);
    free(letters);
    int count = 0;
    SPUR_LOG(SPUR_WARNING, "retry %d of %s, %d %d %s", order->id, path, count++, order->id, "a,b");
    printf("retry %d of %s, 0 %d a,b\n", order->id, path, order->id);
}

static void spans(void)
{
    SPUR_SPAN(shop, query, 1, "outer");
    {
        SPUR_SPAN(shop, query, 2, "inner");
        SPUR_SPAN(shop, wait);
    }
    struct spur_span first = SPUR_SPAN_BEGIN(shop, query, 7, 3, "first");
    struct spur_span second = SPUR_SPAN_BEGIN(shop, query, 8, 4, "second");
    SPUR_SPAN_END(first);
    SPUR_SPAN_END(first);
    SPUR_EMIT(shop, stock, 5);
    SPUR_SPAN_END(second);
}

#ifdef __cplusplus
template <typename T> struct Box {
    static void in_template(T value)
    {
        SPUR_SPAN(shop, wait);
        SPUR_LOG(SPUR_INFO, "template %zu", sizeof value);
    }
};

inline void in_inline(bool is_reached)
{
    SPUR_SPAN(shop, wait);
    [] { SPUR_LOG(SPUR_INFO, "lambda"); }();
    if (is_reached)
        SPUR_LOG(SPUR_INFO, "never reached");
}

static const bool early = (Box<char>::in_template('x'), puts("template 1"));
#endif

int main(int argc, char **argv)
{
    struct order order = {12, 5};
    logs(&order, "/cart");
    spans();
#ifdef __cplusplus
    Box<double>::in_template(1);
    in_inline(!early);
    puts("template 8\nlambda");
#endif
    SPUR_SNAPSHOT();
    if (argc > 1) {
        SPUR_SPAN(shop, query, 5, argv[1]);
        abort();
    }
    return 0;
}
