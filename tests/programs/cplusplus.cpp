// Events in the places that only C++ has.
#include <string>

#include <spur/tracer.h>

namespace paint
{
enum class Colour : char {
    Red = 1,
    Green
};

SPUR_LABELS(colour, Colour::Red, paint::Colour::Green);
SPUR_EVENT(paint, stroke, SPUR_INFO, SPUR_STR(place), SPUR_ENUM(colour, colour));

template <Colour colour> void stroke(const std::string &place)
{
    SPUR_EMIT(paint, stroke, place.c_str(), colour);
}

struct Canvas {
    Canvas()
    {
        SPUR_EMIT(paint, stroke, "constructor", Colour::Red);
    }
    ~Canvas()
    {
        SPUR_EMIT(paint, stroke, "destructor", Colour::Green);
    }
} canvas;

inline void finish()
{
    [] { SPUR_EMIT(paint, stroke, "lambda", Colour::Red); }();
}
} // namespace paint

int main()
{
    paint::stroke<paint::Colour::Green>("template");
    paint::finish();
}
