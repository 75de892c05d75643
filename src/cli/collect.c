/* spur collect */
#include <signal.h>

#include "cli/commands.h"
#include "cli/record_options.h"
#include "transport/receiver.h"

enum {
    OPTION_OUTPUT = 1,
    OPTION_METADATA,
    OPTION_KEY_FILE,
    OPTION_ACCEPT_SIGNED,
    OPTION_INSECURE,
    OPTION_MAX_DISK,
    OPTION_ONCE,
};

static const struct option options[] = {
    {OPTION_OUTPUT, "output", 'o', "DIR", "where the traces go, each in a directory sender-N"},
    {OPTION_METADATA, "metadata", 0, "FILE", "the CTF metadata of senders that send none"},
    {OPTION_KEY_FILE, "key-file", 0, "FILE", "accept only senders that have this 32-byte key"},
    {OPTION_ACCEPT_SIGNED, "accept-signed", 0, NULL, "also accept frames that are only signed"},
    {OPTION_INSECURE, "insecure", 0, NULL, "listen beyond loopback without a key"},
    {OPTION_MAX_DISK, "max-disk", 0, "SIZE", "store no more (default: half of the free space)"},
    {OPTION_ONCE, "once", 0, NULL, "stop when the first sender has ended"},
    {0},
};

/* For the handler. */
static struct receiver *receiver;

static void on_signal(int number)
{
    (void)number;
    receiver_stop(receiver);
}

static void set_ending_signals(void (*handler)(int))
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], handler) == SIG_IGN && numbers[i] == SIGHUP)
            signal(SIGHUP, SIG_IGN);
}

static void tell(void *context, enum receiver_news news, const char *line)
{
    (void)context;
    (void)news;
    complain("%s", line);
}

static void parse(struct arguments *arguments, struct receiver_options *wanted)
{
    for (int id; (id = arguments_next(arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_OUTPUT)
            wanted->directory = arguments_output_path(arguments);
        else if (id == OPTION_METADATA)
            wanted->metadata_path = arguments->value;
        else if (id == OPTION_KEY_FILE)
            wanted->key_path = arguments->value;
        else if (id == OPTION_ACCEPT_SIGNED)
            wanted->takes_signed = true;
        else if (id == OPTION_INSECURE)
            wanted->is_insecure = true;
        else if (id == OPTION_MAX_DISK)
            wanted->most_disk_bytes = record_options_disk_bytes(arguments);
        else if (id == OPTION_ONCE)
            wanted->ends_with_first_sender = true;
        else if (wanted->source)
            usage_error("collect takes one source, but got \"%s\" and \"%s\"", wanted->source,
                        arguments->value);
        else
            wanted->source = arguments->value;
    }
    if (!wanted->source || !wanted->directory)
        usage_error("collect needs a source and a directory, as in: %s", collect_command.example);
    if (wanted->takes_signed && !wanted->key_path)
        usage_error("--accept-signed goes with --key-file");
}

static int run(struct arguments *arguments)
{
    struct receiver_options wanted = {.tell = tell};
    struct spur_error error;
    parse(arguments, &wanted);
    if (!(receiver = receiver_open(&wanted, &error))) {
        complain("%s", error.message);
        return error.code == SPUR_EUSAGE ? EXIT_USAGE : EXIT_FAULT;
    }
    set_ending_signals(on_signal);
    if (receiver_takes_url(wanted.source))
        complain("listening on %s", receiver_source(receiver));
    bool is_sound = receiver_run(receiver);
    set_ending_signals(SIG_IGN);
    receiver_close(receiver);
    return is_sound ? EXIT_OK : EXIT_FAULT;
}

const struct command collect_command = {
    .name = "collect",
    .summary = "Receive traces over TCP, UDP, a Unix socket, a serial line or a pipe",
    .usage = "[OPTION]... SOURCE -o DIR",
    .description = "SOURCE is tcp://HOST:PORT, udp://HOST:PORT, unix://PATH, serial://PATH?baud=N, "
                   "a file or -. Each sender gets a new directory. It runs until Ctrl-C or the end "
                   "of its input, and listens beyond loopback only with --key-file or --insecure.",
    .page = "streaming",
    .example = "spur collect tcp://localhost:5400 -o traces",
    .options = {options},
    .run = run,
};
