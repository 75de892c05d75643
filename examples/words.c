/*
 * A program that knows nothing of Spur, and counts distinct words. It searches slowly, and it leaks
 * each word that it has seen before.
 *
 *     cc -g -finstrument-functions words.c -o words
 *     spur record --functions -o calls -- ./words
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORDS = 1000,
    DISTINCT_WORDS = 300,
};

static char *known[WORDS];
static unsigned known_count;

static char *read_word(unsigned position)
{
    char word[16];
    snprintf(word, sizeof word, "word%u", position * 7 % DISTINCT_WORDS);
    return strdup(word);
}

static bool same_word(const char *one, const char *other)
{
    return strcmp(one, other) == 0;
}

static bool is_known(const char *word)
{
    for (unsigned i = 0; i < known_count; i++)
        if (same_word(known[i], word))
            return true;
    return false;
}

static void add_word(char *word)
{
    if (word && !is_known(word))
        known[known_count++] = word;
}

int main(void)
{
    for (unsigned position = 0; position < WORDS; position++)
        add_word(read_word(position)); /* NOLINT(clang-analyzer-unix.Malloc): the leak to find */
    printf("%u distinct words\n", known_count);
    for (unsigned i = 0; i < known_count; i++)
        free(known[i]);
    return 0;
}
