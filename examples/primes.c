/* A program that knows nothing of Spur, for spur record --functions. */
#include <stdbool.h>
#include <stdio.h>

static bool is_prime(unsigned number)
{
    for (unsigned divisor = 2; divisor < number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

static unsigned count_primes(unsigned limit)
{
    unsigned count = 0;
    for (unsigned number = 2; number < limit; number++)
        count += is_prime(number);
    return count;
}

int main(void)
{
    printf("%u primes\n", count_primes(20000));
    return 0;
}
