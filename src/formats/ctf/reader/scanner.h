/*
 * What the parts of the scanner share: scanner.c steps through windows and packets, faults.c judges
 * what is wrong with an event and where to go on, content_check.c compares checksums, and
 * scan_notices.c words the result. Three kinds of fault are judged by the events after them
 * (lookahead.h): a wrong time in stamps.c, a wrong declaration in misfits.c, and a start within an
 * event in first_event.c.
 */
#ifndef SPUR_FORMATS_CTF_READER_SCANNER_H
#define SPUR_FORMATS_CTF_READER_SCANNER_H

#include "base/bits.h"
#include "formats/ctf/reader/clock_faults.h"
#include "formats/ctf/reader/misfits.h"
#include "formats/ctf/reader/resync.h"
#include "formats/ctf/reader/stream.h"

/* The most that one step adds to a batch: an event or a packet's start, with its notices. */
enum {
    STEP_ITEMS = 12
};

/* What is kept of earlier batches in order to find events again. */
struct guessing {
    bool is_possible; /* the packet has no size, and its events have times */
    bool has_anchor;
    struct suspect anchor; /* the latest event that can no longer be taken back */
    uint32_t first_event;  /* in the batch, after that one */
    uint64_t usual_gap;
};

/* How well the metadata has fitted so far. */
struct fault_tally {
    uint64_t packets; /* that have events */
    uint64_t content_bytes;
    uint64_t skipped_bytes;
    uint64_t unexplained; /* faults other than a misfit, or a sound header with an undeclared ID */
    uint64_t misfit_events;
    unsigned misfit_classes;
};

struct ctf_scanner {
    struct scanner scanner;
    const struct ctf_stream *stream;
    struct scan_request request;
    struct walker walker;
    struct clock_scale scale;
    bool ticks_are_ns;
    bool failed; /* memory ran out */

    const struct segment *segment; /* NULL between segments */
    size_t next_segment;
    size_t end_segment;
    uint64_t shard_begin;
    uint64_t shard_end;
    bool has_previous;
    struct packet_marks previous;

    /* The packet at `offset`. */
    uint64_t offset;
    bool in_packet;
    struct stretch packet;
    struct buffer head_bytes; /* for its later batches, whose windows start past the head */
    char *damage;             /* to report after its events */
    struct buffer restored;   /* empty unless the packet is read from here */
    bool follows_restored;    /* so the next window may serve only for a head */
    /* What was read past a window to compare a checksum, for the next windows to take. */
    struct buffer ahead;
    const struct data_file *ahead_file;
    uint64_t ahead_offset;
    uint64_t position;
    uint64_t ticks;
    uint64_t highest_ticks; /* past which an event needs a closer look */
    bool checks_begin;
    bool last_big_endian;
    struct slot *slots;
    uint64_t previous_packet_bytes;
    bool is_vouched_for;   /* the rest of the packet is known to decode */
    uint64_t fill_bits;    /* from where a packet with no size may be only fill */
    uint64_t vouched_bits; /* up to where the packet's wraps are known to be true */
    uint64_t lowest_ticks; /* where the packet before it ended, or 0 */
    bool is_left_at_zero;  /* the stream's first packet says that it begins at 0 */
    bool doubts_last;      /* the packet's last event has been taken back, to be judged */
    struct misfits misfits;
    unsigned unexplained_count; /* of faults in a row that no misfit was found for */
    struct event latest;        /* the last of the packet's earlier batches, if it has a class */
    struct guessing guessing;
    struct unwrapping unwrapping;
    struct fault_tally tally;

    /* The batch being filled. */
    struct batch *batch;
    uint64_t window_offset;
    uint64_t window_end;
    size_t next_window_bytes; /* 0 for the batch's usual size */
    struct ctf_packet *shared;
    uint32_t first_item;   /* of the present packet */
    uint64_t first_ticks;  /* the clock before that one */
    uint64_t swapped_byte; /* of the first event that is to be put in order, or 0 */
};

enum progress {
    GO_ON,
    WINDOW_SHORT, /* the next head or event goes on past the window */
    WINDOW_LEFT,  /* the next events are not in the window at all */
};

static inline int64_t time_at(const struct ctf_scanner *s, uint64_t ticks)
{
    const struct clock *clock = s->stream->stream.clock;
    return clock ? clock_to_ns_clamped(clock, ticks) : SPUR_NO_TIME;
}

static inline int64_t begin_time(const struct ctf_scanner *s, const struct packet_marks *marks)
{
    return marks->has_begin
               ? time_at(s, marks->has_false_begin ? s->lowest_ticks : marks->begin_ticks)
               : SPUR_NO_TIME;
}

static inline int64_t end_time(const struct ctf_scanner *s, const struct packet_marks *marks)
{
    if (!marks->has_end)
        return SPUR_NO_TIME;
    return time_at(s, packet_reached_ticks(marks));
}

static inline bool is_ctf_1_6(const struct ctf_scanner *s)
{
    return s->stream->program->schema->dialect == CTF_DIALECT_1_6;
}

/* Of missing fields, which lie between an event's header and the position that it is given. */
static inline bool has_bitmaps(const struct ctf_scanner *s)
{
    const struct stream_program *class = s->stream->class;
    return class->class->event_class_count && class->events->missing_bit;
}

/* Shards are equal runs of the stream's bytes, and a packet belongs where it starts. */
static inline bool overlaps_shard(const struct ctf_scanner *s, const struct segment *segment,
                                  uint64_t offset, uint64_t end_offset)
{
    uint64_t position = segment->bytes_before + (offset - segment->offset);
    return position < s->shard_end && position + (end_offset - offset) > s->shard_begin;
}

static inline uint64_t next_byte(const struct ctf_scanner *s)
{
    return s->offset + (s->in_packet ? s->position / 8 : 0);
}

/* Where the content's size is known only in bytes, less than one is padding. */
static inline bool is_past_content(const struct ctf_scanner *s, uint64_t position)
{
    return position + (s->restored.size || is_ctf_1_6(s) ? 7 : 0) >= s->packet.head.content_bits;
}

static inline uint64_t roles_stamp_mask(const struct roles *roles)
{
    return roles->seen & CTF_ROLE_BIT(CTF_ROLE_CLOCK) ? bit_mask(roles->size_bits[CTF_ROLE_CLOCK])
                                                      : 0;
}

void scanner_leave_packet(struct ctf_scanner *s);

/* Goes on at an event of this packet. No later fault takes back what came before it. */
enum progress scanner_resume_at(struct ctf_scanner *s, uint64_t position);

/* A code of 0 makes a warning. */
void scanner_report(struct ctf_scanner *s, const char *topic, int code, const char *message);
/* Reports s->damage. */
void scanner_report_damage(struct ctf_scanner *s);
/* As scanner_report, after the place of the present event. */
void scanner_report_event(struct ctf_scanner *s, const char *topic, int code, const char *format,
                          ...) PRINTF_LIKE(4, 5);
/* Reports what a packet's marks say, beside those of the one before, of order and of losses. */
void scanner_report_marks(struct ctf_scanner *s, const struct packet_marks *marks);

/* Reports damage to the whole of the present packet. */
void scanner_report_packet(struct ctf_scanner *s, const char *topic, const char *message);

/* For a packet with CRCs that has just been entered. False, after a report, if it is to be left. */
bool content_check_packet(struct ctf_scanner *s);
/* Fills the batch with the window, and spares reading again what that has read. */
bool content_read_window(struct ctf_scanner *s, struct spur_error *error);

/* These are told of the event at the position. They report, and move on to where reading can. */
enum progress faults_meet_undecodable(struct ctf_scanner *s, const struct machine *machine,
                                      enum fault fault);
enum progress faults_meet_unknown_id(struct ctf_scanner *s, const struct roles *header);
enum progress faults_meet_impassable(struct ctf_scanner *s, const struct event_class *class);
enum progress faults_meet_empty_event(struct ctf_scanner *s);

/*
 * For an event that decodes up to end_bits, but whose time is past the stride's bound or goes back.
 * False if it is no event, and *progress then says how to go on. It may correct *ticks.
 */
bool faults_judge_time(struct ctf_scanner *s, const struct event_class *class, uint64_t *ticks,
                       uint64_t mask, uint64_t end_bits, enum progress *progress);

/* For a packet that has just been entered. */
void faults_enter_packet(struct ctf_scanner *s);
/* True if the packet was left, since all from the position on is fill. */
bool faults_pass_fill(struct ctf_scanner *s);
/* At a batch's end, leaves to the next one the events that a later fault may put in doubt. */
void faults_hold_back(struct ctf_scanner *s);
/* At the end of a packet that states no times: takes back a last event that leaps, once. */
bool faults_doubt_last(struct ctf_scanner *s);

/* For a fault at the position. True if an event before it has a misfit, and was taken back. */
bool misfits_explain(struct ctf_scanner *s, enum progress *progress);
/* The same for a time that is odd but may be true, so only a misfit that recurs is believed. */
bool misfits_explain_time(struct ctf_scanner *s, enum progress *progress);
/* Whether one of the first events of a stream with no packets has a misfit. */
bool misfits_explain_start(struct ctf_scanner *s);
/* For an event whose class is doubtful or has a misfit. False if its end cannot be found. */
bool misfits_meet(struct ctf_scanner *s, enum progress *progress);

enum stamp_verdict {
    STAMP_STANDS,
    STAMP_CORRECTED,
    STAMP_LEFT_OUT, /* its event or the one before, and *progress says how to go on */
};

/* Takes what faults_judge_time does. */
enum stamp_verdict stamps_judge(struct ctf_scanner *s, const struct event_class *class,
                                uint64_t *ticks, uint64_t mask, uint64_t end_bits,
                                enum progress *progress);
/* Where only a bound is known of the clock. It leaves out the events whose times stay in doubt. */
enum progress stamps_go_on_from(struct ctf_scanner *s, uint64_t lowest_ticks);
/* For the end of a batch that has a swapped_byte. */
void stamps_settle_swaps(struct ctf_scanner *s);

/* For a stream with no packets, at its start. */
enum progress first_event_find(struct ctf_scanner *s);

#endif
