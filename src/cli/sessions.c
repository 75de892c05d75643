/* spur sessions */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "base/quote.h"
#include "cli/commands.h"
#include "cli/steering.h"

static const struct option options[] = {
    {1, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

struct listing {
    struct buffer out;
    bool is_json;
    size_t count;
};

static void put_text(struct buffer *out, const char *before, const char *text)
{
    buffer_puts(out, before);
    buffer_put_quoted(out, text, QUOTE_JSON);
}

static void put_json(struct buffer *out, const struct spur_session_status *status)
{
    json_open_object(out, NULL);
    json_add_string(out, "id", status->id);
    json_add_string(out, "directory", status->directory);
    json_add_string(out, "command", status->command);
    json_add_integer(out, "command_pid", status->command_pid);
    json_add_integer(out, "recorder_pid", status->recorder_pid);
    json_add_string(out, "state", status->recorder_pid ? "running" : "abandoned");
    json_add_integer(out, "lost_without_buffer", status->lost_without_buffer);
    json_open_array(out, "buffers");
    for (size_t i = 0; i < status->buffer_count; i++) {
        const struct spur_buffer_status *buffer = status->buffers[i];
        json_open_object(out, NULL);
        json_add_string(out, "group", buffer->group);
        json_add_integer(out, "stream", buffer->stream);
        json_add_integer(out, "pid", buffer->pid);
        json_add_integer(out, "cpu", buffer->cpu);
        json_add_string(out, "mode", buffer->mode);
        json_add_integer(out, "size", buffer->size_bytes);
        json_add_integer(out, "written", buffer->written);
        json_add_integer(out, "read", buffer->read);
        json_add_integer(out, "overwritten", buffer->overwritten);
        json_add_integer(out, "lost", buffer->lost);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

static void put_table(struct buffer *out, const struct spur_session_status *status)
{
    buffer_printf(out, "%.8s ", status->id);
    put_text(out, "records ", status->command);
    buffer_printf(out, " (%d)", status->command_pid);
    put_text(out, " to ", status->directory);
    buffer_puts(out,
                status->recorder_pid ? "\n" : "; its recorder was killed, so use spur recover\n");
    if (status->buffer_count)
        buffer_printf(out, "  %6s %8s %4s %-8s %12s %12s %12s %10s  %s\n", "stream", "process",
                      "cpu", "mode", "written", "read", "overwritten", "lost", "group");
    for (size_t i = 0; i < status->buffer_count; i++) {
        const struct spur_buffer_status *buffer = status->buffers[i];
        buffer_printf(out,
                      "  %6u %8d %4d %-8s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 " %10" PRIu64,
                      buffer->stream, buffer->pid, buffer->cpu, buffer->mode, buffer->written,
                      buffer->read, buffer->overwritten, buffer->lost);
        if (*buffer->group)
            put_text(out, "  ", buffer->group);
        buffer_puts(out, "\n");
    }
    if (status->lost_without_buffer)
        buffer_printf(out, "  %" PRIu64 " more were lost for want of a buffer\n",
                      status->lost_without_buffer);
}

static void list(struct spur_session *session, void *context)
{
    struct listing *listing = context;
    const struct spur_session_status *status = spur_session_status(session);
    listing->out.failed |= !status;
    if (listing->count++ && !listing->is_json)
        buffer_puts(&listing->out, "\n");
    if (status)
        (listing->is_json ? put_json : put_table)(&listing->out, status);
}

static int run(struct arguments *arguments)
{
    struct listing listing = {0};
    const char *name = NULL;
    for (int id; (id = arguments_next(arguments)) != ARGUMENTS_END;) {
        if (id == ARGUMENT_OPERAND)
            steering_take_name(arguments, &name);
        else
            listing.is_json = true;
    }
    struct spur_session *named = name ? steering_open(name) : NULL;
    if (listing.is_json) {
        json_open_object(&listing.out, NULL);
        json_open_array(&listing.out, "sessions");
    }
    if (named)
        list(named, &listing);
    bool is_listed = (named || spur_session_each(list, &listing) == 0) && !listing.out.failed;
    if (listing.is_json) {
        json_close_array(&listing.out);
        json_close_line(&listing.out);
    }
    is_listed = is_listed &&
                (!listing.out.size || fwrite(listing.out.data, listing.out.size, 1, stdout)) &&
                fflush(stdout) == 0;
    if (!is_listed)
        complain("cannot list the recordings: %s", strerror(errno));
    else if (!listing.count && !listing.is_json)
        complain("no recording of yours is running");
    spur_session_close(named);
    buffer_free(&listing.out);
    return is_listed ? EXIT_OK : EXIT_FAULT;
}

const struct command sessions_command = {
    .name = "sessions",
    .summary = "List running recordings, with the counts of each buffer",
    .usage = STEERING_USAGE,
    .description = "Shows the events written, read, overwritten and lost in each of your "
                   "recordings, and the buffers that a killed recorder left. SESSION is a "
                   "recording's directory, or the start of its ID.",
    .page = "sessions",
    .example = "spur sessions",
    .options = {options},
    .run = run,
};
