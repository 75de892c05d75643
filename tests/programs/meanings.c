/* Fields that stand for more than their bits. It is C and C++. */
#include <spur/tracer.h>

#ifdef __cplusplus
#include <complex>
#define COMPLEX(type, real, imaginary) std::complex<type>(real, imaginary)
#else
#define COMPLEX(type, real, imaginary) __builtin_complex((type)(real), (type)(imaginary))
#endif

SPUR_EVENT(radio, sample, SPUR_INFO, SPUR_TEXT(band), SPUR_FIXED(I16, gain, 15),
           SPUR_FIXED(U32, phase, 32), SPUR_COMPLEX(F32, signal), SPUR_COMPLEX(F64, exact));
SPUR_EVENT(radio, queue, SPUR_INFO, SPUR_U32(id), SPUR_COUNTER(U32, waiting),
           SPUR_COUNTER(F64, heat));

int main(void)
{
    for (int i = 0; i < 4; i++) {
        SPUR_EMIT(radio, sample, "uhf", 3, (int16_t)(-16384 + 8192 * i), 1u << 30,
                  COMPLEX(float, 1.5, (float)-i), COMPLEX(double, 0, 0.25));
        SPUR_EMIT(radio, queue, 7, (uint32_t)(10 * i), i / 2.0);
    }
    return 0;
}
