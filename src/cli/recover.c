/* spur recover */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/dying.h"
#include "record/destination.h"
#include "record/ram_image.h"
#include "record/recovery.h"
#include "tracer/linux/buffers_note.h"

enum {
    OPTION_OUTPUT = 1,
    OPTION_FORCE,
    OPTION_METADATA,
};

static const struct option options[] = {
    {OPTION_OUTPUT, "output", 'o', "DIR", "where the trace goes"},
    {OPTION_FORCE, "force", 0, NULL, "replace a trace that is already there"},
    {OPTION_METADATA, "metadata", 0, "FILE",
     "the firmware's ELF file, if SOURCE is an image of its RAM"},
    {0},
};

/* Clearing the output would then delete the very buffers that are to be saved. */
static bool holds_source(const char *directory, const char *source)
{
    char buffers[SESSION_PATH_BYTES];
    int directory_fd = spur_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0);
    const char *paths[] = {directory, spur_buffers_note_read(directory_fd, buffers) ? buffers : ""};
    spur_close(directory_fd);
    struct stat wanted;
    struct stat found;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (stat(source, &wanted) == 0 && stat(paths[i], &found) == 0 &&
            found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino)
            return true;
    return false;
}

/* No signal may come between hiding the old trace and settling its fate. */
static bool recover_buffers(const char *source, const char *directory, bool force,
                            struct spur_error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    struct replacement replacement = {0};
    bool is_ready = !force || replacement_begin(&replacement, directory, error);
    if (!replacement.is_pending)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    bool is_whole = is_ready && recovery_run(source, directory, complain, error);
    if (!is_whole && replacement.is_pending)
        error_set(error, error->code, "%s; %s was not replaced", error->message, directory);
    (is_whole ? replacement_commit : replacement_undo)(&replacement);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_whole;
}

static int run(struct arguments *arguments)
{
    const char *source = NULL;
    const char *directory = NULL;
    const char *firmware = NULL;
    bool force = false;
    for (int id; (id = arguments_next(arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_OUTPUT)
            directory = arguments_output_path(arguments);
        else if (id == OPTION_FORCE)
            force = true;
        else if (id == OPTION_METADATA)
            firmware = arguments->value;
        else if (source)
            usage_error("recover takes one source, but got \"%s\" and \"%s\"", source,
                        arguments->value);
        else
            source = arguments->value;
    }
    if (!source || !directory)
        usage_error("recover needs a source and a directory, as in: spur recover core -o trace");
    if (holds_source(directory, source))
        usage_error("%s: recover writes a new trace; give -o another directory", directory);
    struct spur_error error;
    dying_prepare();
    if (firmware ? ram_image_recover(source, firmware, directory, force, complain, &error)
                 : recover_buffers(source, directory, force, &error))
        return EXIT_OK;
    complain("%s", error.message);
    return EXIT_FAULT;
}

const struct command recover_command = {
    .name = "recover",
    .summary = "Make a trace from what a killed recorder left, a core file or a RAM image",
    .usage = "[OPTION]... SOURCE -o DIR",
    .description = "SOURCE is the directory of a recorder that was killed, its file in /dev/shm, a "
                   "core file, or an image of a microcontroller's RAM. The trace gets every event "
                   "that was committed. Only a RAM image needs the program's binary.",
    .page = "crashes",
    .example = "spur recover core -o trace",
    .options = {options},
    .run = run,
};
