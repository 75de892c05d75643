#include "formats/ctf/writer/origins.h"

#include "formats/ctf/writer/dialect.h"

/* A clock that is shifted loses its UUID, and only CTF 2 can name an origin. */
static bool stay_comparable(const struct clock *a, const struct clock *b, enum ctf_dialect dialect)
{
    if (a == b || a->from_epoch || b->from_epoch)
        return a->from_epoch == b->from_epoch;
    if (dialect == CTF_DIALECT_2 && a->origin.uid && identity_compare(&a->origin, &b->origin) == 0)
        return true;
    return !a->shift_ns && !b->shift_ns && a->identity.uid &&
           (dialect == CTF_DIALECT_2 || is_uuid_text(a->identity.uid)) &&
           identity_compare(&a->identity, &b->identity) == 0;
}

void origins_warn_of_mix(const struct write_request *request)
{
    bool has_kind[2] = {false, false};
    for (size_t i = 0; i < request->trace_count; i++)
        for (size_t j = 0; j < request->traces[i]->stream_count; j++)
            has_kind[request->traces[i]->streams[j]->clock != NULL] = true;
    if (has_kind[0] && has_kind[1] && dialect_named(request->format) == CTF_DIALECT_1_8)
        notices_warn_once(request->notices,
                          "%s: some streams have a clock and some have none, so Babeltrace opens "
                          "them only apart",
                          request->name);
}

enum origins origins_choose(const struct write_request *request)
{
    enum ctf_dialect dialect = dialect_named(request->format);
    const struct clock *first = NULL;
    bool may_be_kept = true, are_lined_up = true;
    for (size_t i = 0; i < request->trace_count; i++)
        for (size_t j = 0; j < request->traces[i]->stream_count; j++) {
            const struct clock *clock = request->traces[i]->streams[j]->clock;
            if (!clock)
                continue;
            first = first ? first : clock;
            may_be_kept &= stay_comparable(first, clock, dialect);
            are_lined_up &= clocks_are_lined_up(first, clock);
        }
    if (may_be_kept || dialect == CTF_DIALECT_1_6)
        return ORIGINS_KEPT;
    if (are_lined_up || request->clocks_agree)
        return ORIGINS_LINED_UP;
    return dialect == CTF_DIALECT_1_8 ? ORIGINS_PRETENDED : ORIGINS_KEPT;
}
