/*
 * A segment is a stretch of one file whose packets belong to one stream and are in order. Segments
 * tile their file, damage included. They are the index for seeking and the units of parallel work,
 * and they grow with the trace, so that their number does not.
 */
#ifndef SPUR_FORMATS_CTF_READER_SEGMENT_H
#define SPUR_FORMATS_CTF_READER_SEGMENT_H

#include "formats/ctf/reader/walker.h"

struct segment {
    const struct data_file *file;
    uint64_t offset;
    uint64_t end_offset;
    uint64_t bytes_before; /* in its stream, once that is assembled */
    const struct stream_program *stream;
    uint64_t stream_id;
    bool has_stream_id;
    bool has_unsound_end; /* in any packet */
    bool has_overlap;     /* of any packet with the one before it */
    bool has_damage;      /* that packet heads show */
    bool has_seal;        /* likewise */
    bool shares_numbers;  /* with other streams, so `first` and `last` have none */
    bool is_indexed;      /* it was found from an index that fits all of its file */
    bool is_coarse;       /* only the packets at its ends were seen, so its counts are too low */
    bool is_lead_in;      /* the empty packet by which a collector shows that it started late */
    bool is_bridge;       /* a lead-in after another collector's packets: `last` counts on theirs */
    bool is_seam;         /* an empty packet between two snapshots: it begins where `first` says */
    uint32_t snapshot;    /* of its trace's, in no order */
    uint64_t packet_count;
    uint64_t first_packet_bytes;
    uint64_t first_content_bits;
    uint64_t last_content_bits;
    uint64_t highest_end_ticks;
    uint64_t lost_events; /* between its own packets */
    uint64_t lost_packets;
    uint64_t uncounted_losses;
    struct packet_marks first;
    struct packet_marks last;
};

typedef VECTOR(struct segment) segment_list;

/* Adds a packet to the last segment if it follows on and that is under most_bytes; else to a new
 * one. */
bool segments_add_packet(segment_list *segments, const struct data_file *file, uint64_t offset,
                         const struct stretch *packet, uint64_t most_bytes);

struct survey {
    segment_list segments;
    struct notices notices; /* of what no segment holds, so that no scanner will report it */
    char *first_damage;     /* within the segments, or NULL; to be freed */
    bool failed;            /* memory ran out */
};

/* Appends the segments of part of a file. Returns where its last packet ends, which may be past
 * `to`. */
uint64_t survey_walk(struct survey *survey, struct walker *walker, const struct data_file *file,
                     uint64_t from, uint64_t to, uint64_t limit, uint64_t most_bytes);

/* Appends a segment, and if by_packet makes one of each of its packets. */
void survey_split(struct survey *survey, struct walker *walker, const struct segment *segment,
                  bool by_packet);

/* Replaces the list with its segments, and frees it. False if it has failed. */
bool survey_hand_over(struct survey *survey, segment_list *segments);

/* Moves what `later` found, further on in the same file, to the end of `survey`. */
void survey_join(struct survey *survey, struct survey *later);

/* Fills an empty survey from LTTng's index of the file, if there is one that fits the file. */
bool survey_from_index(struct survey *survey, struct walker *walker, const struct data_file *file,
                       uint64_t most_bytes);

/*
 * Whether the index at that path lists packets that the file should have at its end, or its start,
 * and does not. The file need not exist. An index of some other file proves nothing.
 */
bool index_lists_more(const struct program *program, const char *index_path, const char *path,
                      struct spur_error *finding);

void survey_free(struct survey *survey);

#endif
