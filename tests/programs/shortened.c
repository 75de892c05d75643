/*
 * Strings that are shortened after they were measured, as by another thread. Each has a NUL at a
 * known place, and comes through the entry point that the macros call.
 */
#include "scenario.h"

SPUR_EVENT(test, shortened, SPUR_INFO, SPUR_BYTES(raw), SPUR_STR(text), SPUR_U32(size));

static struct spur_site *find_site(void)
{
    struct spur_site *site = __start_spur_sites;
    while (strcmp(site->declaration->name, "test:shortened") != 0)
        site++;
    return site;
}

int main(int argc, char **argv)
{
    static char text[8192];
    SPUR_EMIT(test, shortened, "\0", 1, "", 0);
    for (int i = 1; i < argc; i++) {
        uint32_t size = strtoul(argv[i], NULL, 10);
        const uint32_t cuts[] = {0, size / 2, size - 1};
        for (size_t cut = 0; cut < sizeof cuts / sizeof *cuts; cut++) {
            memset(text, 'x', size);
            text[cuts[cut]] = '\0';
            uint64_t words[SPUR_FEWEST_WORDS] = {0};
            spur_pack_bits(words, spur_pack_bits(words, 0, 1, 32) + 8, size, 32);
            const struct spur_insert inserts[] = {{"\0", 1, 4}, {text, size, 4}};
            /* The first after a pause takes a general move, and the next an ordinary one. */
            usleep(600);
            for (int turn = 0; turn < 2; turn++)
                spur_tracer_emit_inserts(find_site(), words, 9, inserts, 2);
        }
    }
    return 0;
}
