/* Makes as many calls as its argument says, four deep, and prints the nanoseconds that each took.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART static __attribute__((noinline))

static volatile unsigned sum;

APART void add(unsigned value)
{
    sum += value;
}

APART void scale(unsigned value)
{
    add(value * 3);
    sum++;
}

APART void parse(unsigned value)
{
    scale(value);
    sum++;
}

APART void serve(unsigned value)
{
    parse(value);
    sum++;
}

int main(int count, char **words)
{
    long calls = count > 1 ? atol(words[1]) : 4;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < calls / 4; i++)
        serve((unsigned)i);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.3f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               (double)calls);
    return 0;
}
