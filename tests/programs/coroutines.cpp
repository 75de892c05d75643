/* Strings of C++, and spans that outlast a co_await and end on another thread. */
#include <coroutine>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <spur/tracer.h>

SPUR_EVENT(web, text, SPUR_INFO, SPUR_STR(value), SPUR_U32(after));
SPUR_SPAN_EVENT(web, request, SPUR_INFO, SPUR_STR(path));
SPUR_SPAN_EVENT(web, query, SPUR_INFO, SPUR_STR(path));

namespace
{

std::vector<std::coroutine_handle<>> parked;

struct park : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> handle)
    {
        parked.push_back(handle);
    }
};

struct job {
    struct promise_type {
        static job get_return_object()
        {
            return {};
        }
        static std::suspend_never initial_suspend()
        {
            return {};
        }
        static std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        static void return_void()
        {
        }
        static void unhandled_exception()
        {
        }
    };
};

job serve(std::string path)
{
    spur_span_guard made = SPUR_SPAN_GUARD(web, request, path);
    spur_span_guard request = std::move(made);
    spur_span_guard query(SPUR_SPAN_BEGIN(web, query, request.task(), path));
    co_await park();
}

} // namespace

int main()
{
    const std::string owned = "an owned string";
    SPUR_EMIT(web, text, owned, 1);
    SPUR_EMIT(web, text, std::string_view(owned).substr(3, 5), 2);
    SPUR_EMIT(web, text, owned + std::string(300, '!'), 3);
    SPUR_EMIT(web, text, std::string("a\0b", 3), 4);
    SPUR_EMIT(web, text, "a literal", 5);
    SPUR_EMIT(web, text, nullptr, 6);
    SPUR_EMIT(web, text, std::string_view(), 7);

    serve("/a");
    serve("/b");
    std::thread([] {
        for (std::coroutine_handle<> handle : parked)
            handle.resume();
    }).join();
}
