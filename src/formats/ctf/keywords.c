#include "formats/ctf/keywords.h"

const char *const ctf2_role_names[CTF2_ROLE_COUNT] = {
    [CTF_ROLE_MAGIC] = "packet-magic-number",
    [CTF_ROLE_UUID] = "metadata-stream-uuid",
    [CTF_ROLE_STREAM_CLASS_ID] = "data-stream-class-id",
    [CTF_ROLE_STREAM_ID] = "data-stream-id",
    [CTF_ROLE_TOTAL_BITS] = "packet-total-length",
    [CTF_ROLE_CONTENT_BITS] = "packet-content-length",
    [CTF_ROLE_END_TICKS] = "packet-end-default-clock-timestamp",
    [CTF_ROLE_DISCARDED_EVENTS] = "discarded-event-record-counter-snapshot",
    [CTF_ROLE_SEQUENCE_NUMBER] = "packet-sequence-number",
    [CTF_ROLE_EVENT_CLASS_ID] = "event-record-class-id",
    [CTF_ROLE_CLOCK] = "default-clock-timestamp",
};

const char *const ctf2_origin_names[CTF_SCOPE_COUNT] = {
    [CTF_PACKET_HEADER] = "packet-header",
    [CTF_PACKET_CONTEXT] = "packet-context",
    [CTF_EVENT_HEADER] = "event-record-header",
    [CTF_COMMON_CONTEXT] = "event-record-common-context",
    [CTF_SPECIFIC_CONTEXT] = "event-record-specific-context",
    [CTF_PAYLOAD] = "event-record-payload",
};

const char *const proposal_scope_names[CTF_SCOPE_COUNT] = {
    [CTF_PACKET_HEADER] = "trace-packet-header",
    [CTF_PACKET_CONTEXT] = "data-stream-packet-context",
    [CTF_EVENT_HEADER] = "data-stream-event-record-header",
    [CTF_COMMON_CONTEXT] = "data-stream-event-record-context",
    [CTF_SPECIFIC_CONTEXT] = "event-record-context",
    [CTF_PAYLOAD] = "event-record-payload",
};
