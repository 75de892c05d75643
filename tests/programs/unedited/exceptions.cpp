// As calls.c, for the ways that C++ has of leaving a call.
#include <cstdio>

static void here(const char *calls)
{
    std::puts(calls);
}

namespace shop
{

struct Guard {
    const char *calls;
    ~Guard()
    {
        here(calls);
    }
};

template <typename T> void fail(T value)
{
    throw value;
}

void guarded(const char *calls)
{
    Guard guard{calls};
    fail(1);
}

void passes()
{
    fail(2.0);
}

void rethrows()
{
    try {
        passes();
    } catch (double) {
        here("main shop::serve shop::rethrows");
        throw;
    }
}

__attribute__((noinline)) void serve()
{
    for (int i = 0; i < 3; i++) {
        try {
            passes();
        } catch (double) {
            here("main shop::serve");
        }
        try {
            guarded("main shop::serve shop::guarded shop::Guard::~Guard");
        } catch (int) {
            here("main shop::serve");
        }
        try {
            rethrows();
        } catch (...) {
            here("main shop::serve");
        }
    }
}

} // namespace shop

int main()
{
    shop::serve();
    here("main");
}
