/* spur-manual: writes spur-COMMAND.1, spur.bash and _spur into the current directory. */
#include <stdlib.h>

#include "manual/manual.h"

static FILE *start(const char *path)
{
    FILE *out = fopen(path, "w");
    if (!out) {
        perror(path);
        exit(EXIT_FAULT);
    }
    return out;
}

static void finish(FILE *out)
{
    if (ferror(out) || fclose(out) != 0) {
        perror("spur-manual");
        exit(EXIT_FAULT);
    }
}

int main(void)
{
    FILE *out;
    EACH_COMMAND (command) {
        char path[64];
        snprintf(path, sizeof path, "spur-%s.1", command->name);
        manual_put_page(out = start(path), command);
        finish(out);
    }
    manual_put_bash(out = start("spur.bash"));
    finish(out);
    manual_put_zsh(out = start("_spur"));
    finish(out);
    return EXIT_OK;
}
