#include "base/nearest.h"

#include <string.h>

enum {
    LONGEST_COMPARED = 64
};

static size_t cost_of_change(char a, char b)
{
    return a == b ? 0 : (a | 0x20) == (b | 0x20) ? 1 : SLIP_DISTANCE;
}

size_t spelling_distance(const char *a, const char *b)
{
    size_t a_size = strnlen(a, LONGEST_COMPARED), b_size = strnlen(b, LONGEST_COMPARED);
    /* From the first i bytes of a to the first j of b. */
    uint8_t costs[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t cost = SLIP_DISTANCE * MAX(i, j);
            if (i && j)
                cost = MIN(costs[i - 1][j - 1] + cost_of_change(a[i - 1], b[j - 1]),
                           (size_t)MIN(costs[i - 1][j], costs[i][j - 1]) + SLIP_DISTANCE);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost = MIN(cost, (size_t)costs[i - 2][j - 2] + SLIP_DISTANCE);
            costs[i][j] = (uint8_t)cost;
        }
    }
    return costs[a_size][b_size];
}

void nearest_consider(struct nearest *nearest, const char *word)
{
    size_t distance = spelling_distance(nearest->wanted, word);
    if (!nearest->word || distance < nearest->distance)
        *nearest = (struct nearest){nearest->wanted, word, distance};
}
