/* The values that fields take in C++. They know the library's types by their members alone. */
#ifndef SPUR_TRACER_CPLUSPLUS_H
#define SPUR_TRACER_CPLUSPLUS_H

extern "C++" {

struct spur_string_value {
    const char *text;
    size_t size_bytes = SIZE_MAX; /* so many if the text ends with a NUL */

    template <typename T> static T &&instance();
    template <typename T, typename = decltype(instance<const char *&>() = instance<T>())>
    static char converts(int);
    template <typename T> static void *converts(long);

    SPUR_UNHOOKED_ constexpr spur_string_value(const char *given) : text(given)
    {
    }

    /* Such as a class with an operator for that. */
    template <typename T, typename = decltype(converts<T>(0) * 1)>
    SPUR_UNHOOKED_ constexpr spur_string_value(T &&given, int = 0) : text(static_cast<T &&>(given))
    {
    }

    template <typename T, typename = decltype(instance<const char *&>() = instance<T>().data()),
              typename = decltype(converts<T>(0) == nullptr)>
    SPUR_UNHOOKED_ constexpr spur_string_value(T &&given)
        : text(given.size() ? given.data() : ""), size_bytes(given.size())
    {
    }
};

template <typename Part> struct spur_complex_value {
    Part parts[2];

    SPUR_UNHOOKED_ constexpr spur_complex_value(Part real, Part imaginary = 0)
        : parts{real, imaginary}
    {
    }

    template <typename T, typename = decltype(static_cast<T *>(nullptr)->imag())>
    SPUR_UNHOOKED_ constexpr spur_complex_value(const T &given) : parts{given.real(), given.imag()}
    {
    }
};

typedef spur_complex_value<float> spur_complex_F32;
typedef spur_complex_value<double> spur_complex_F64;

SPUR_INLINE_ void spur_put_string_value(struct spur_packer *packer, spur_string_value value)
{
    if (value.size_bytes == SIZE_MAX)
        spur_put_string(packer, value.text);
    else
        spur_put_measured(packer, value.text, value.size_bytes);
}
}

#endif
