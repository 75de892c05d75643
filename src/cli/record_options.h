/* The command line of spur record. */
#ifndef SPUR_CLI_RECORD_OPTIONS_H
#define SPUR_CLI_RECORD_OPTIONS_H

#include "cli/arguments.h"
#include "record/kernel/kernel.h"
#include "record/namer.h"
#include "record/preloads.h"

extern const struct option record_options[];

struct record_request {
    struct recorder_options recorder;
    struct kernel_options kernel;
    unsigned preloads; /* of enum preload */
    struct function_choice functions;
    glob_list static_probes, entry_probes; /* as they were given */
    bool lists_probes;
    bool lists_kernel;
    bool force;
    bool compresses;
    const char *key_path; /* or NULL */
    const char *filter;   /* or NULL */
    const char *trigger;  /* or NULL */
    const char *patterns[MOST_RULES];
    size_t pattern_count;
    char **command; /* NULL if there is a process instead */
    pid_t process_id;
};

/* Fills a zeroed request. It answers wrong usage itself, and exits. */
void record_options_parse(struct arguments *arguments, struct record_request *request);

/* The latest option's value, as that of --max-disk. */
uint64_t record_options_disk_bytes(const struct arguments *arguments);

#endif
