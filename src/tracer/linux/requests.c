/* The recorder's answers to controllers. The protocol is in session.h. */
#include <errno.h>
#include <string.h>

#include "tracer/linux/feeder.h"
#include "tracer/linux/flight.h"

static int change_rules(struct recorder *recorder, struct session_request *request)
{
    char pattern[RULE_PATTERN_BYTES + 1] = "";
    memcpy(pattern, request->text, sizeof pattern - 1);
    request->text[0] = '\0';
    if (!spur_rules_add(&recorder->options.rules, request->kind == REQUEST_ENABLE, pattern,
                        request->level)) {
        int cause = errno;
        if (cause == ENOSPC)
            snprintf(request->text, sizeof request->text,
                     "the recording has %d patterns already; enable or disable all events to start "
                     "afresh",
                     MOST_RULES);
        else
            snprintf(request->text, sizeof request->text, "a pattern has at most %d bytes",
                     RULE_PATTERN_BYTES - 1);
        return cause;
    }
    spur_session_announce(&recorder->session, &recorder->options.rules);
    const struct rules *rules = &recorder->options.rules;
    if (recorder->feeder)
        recorder->feeder->steer(recorder->feeder, &rules->items[rules->count - 1]);
    if (!spur_recorder_knows(recorder, pattern, strlen(pattern)))
        snprintf(request->text, sizeof request->text, "no event matches \"%s\" so far", pattern);
    return 0;
}

static int change_filter(struct recorder *recorder, struct session_request *request)
{
    struct condition_compiler *compiler = recorder->options.compiler;
    char reason[SESSION_LINE_BYTES] = "a recording for SPUR_OUTPUT cannot filter; use spur record";
    if (!compiler ||
        !compiler->set_filter(compiler, &recorder->session.settings, request->text, reason)) {
        memcpy(request->text, reason, sizeof reason);
        return EINVAL;
    }
    request->text[0] = '\0';
    memset(recorder->compiled, 0, sizeof recorder->compiled);
    recorder->first_uncompiled = 1;
    recorder->session.header->has_conditions = recorder->options.has_conditions = true;
    spur_recorder_compile(recorder);
    if (recorder->feeder)
        recorder->feeder->steer(recorder->feeder, NULL);
    return 0;
}

void spur_recorder_answer(struct recorder *recorder)
{
    struct session_header *header = recorder->session.header;
    uint32_t asked = header->asked;
    if (asked == recorder->answered)
        return;
    struct session_request request = header->request;
    request.text[sizeof request.text - 1] = '\0';
    request.error = EINVAL;
    /* What happened before the request is in its snapshot, and is judged by the old filter. */
    if (spur_feeder_catch_up(recorder, INT64_MAX))
        spur_session_want_snapshot(&recorder->session);
    if (request.kind == REQUEST_SNAPSHOT)
        request.error = spur_flight_take_snapshot(recorder, request.text);
    else if (request.kind == REQUEST_FILTER)
        request.error = change_filter(recorder, &request);
    else if (request.kind <= REQUEST_DISABLE && request.level <= LOWEST_LEVEL)
        request.error = change_rules(recorder, &request);
    header->request = request;
    header->answered = recorder->answered = asked;
    spur_futex_wake_all(&header->answered);
}
