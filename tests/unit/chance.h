/* Seeded random numbers that are the same on every machine. */
#ifndef SPUR_TESTS_CHANCE_H
#define SPUR_TESTS_CHANCE_H

#include "base/compiler.h"

void chance_seed(uint64_t seed);
uint64_t chance_word(void);
unsigned chance_below(unsigned bound);
bool one_in(unsigned count);

/* Small numbers are as likely as large ones. */
uint64_t chance_any_size(void);

/* Under an emulator or a sanitizer, the long tests take one seed for so many. */
#ifndef CHANCE_THINNING
#define CHANCE_THINNING 1
#endif

#endif
