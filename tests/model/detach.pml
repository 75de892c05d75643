/*
 * The protocol of src/tracer/linux/member.h: two writers, while one session is detached and another
 * is attached in the same slot. No event may go to one session with the ID that it has in the other,
 * and no ring of the first may stay mapped.
 *
 * -DSTAMP_FIRST and -DNO_RECHECK each take a safeguard out, and must make an assertion fail.
 */
#define NO_SESSION 0

byte stamp = 1, attachment = 1, lane = 1;
bool is_active = true;
bool ended[3], has_ring[3];
byte mappings[3]; /* of rings in the session's file */

/* A site's shortcut. An event's ID is the number of its session. */
byte shortcut_stamp, shortcut_id;

inline retire(session)
{
    d_step { mappings[session] = mappings[session] - has_ring[session]; has_ring[session] = false }
}

proctype writer()
{
    byte my_stamp, id, session, turn;
    bool found;
    for (turn : 1 .. 2) {
        atomic { my_stamp = shortcut_stamp; id = shortcut_id };
#ifdef STAMP_FIRST
        found = my_stamp == stamp;
        session = lane;
        found = found && has_ring[session];
#else
        session = lane;
        found = has_ring[session];
        found = found && my_stamp == stamp;
#endif
        if
        :: found && id != NO_SESSION -> assert(id == session)
        :: else ->
            my_stamp = stamp;
            session = is_active;
            session = (session -> attachment : NO_SESSION);
            d_step { shortcut_stamp = my_stamp; shortcut_id = session };
            if
            :: session != NO_SESSION && !ended[session] ->
                mappings[session]++;
                d_step { mappings[session] = mappings[session] - has_ring[session]; has_ring[session] = true };
#ifndef NO_RECHECK
                if
                :: ended[session] -> retire(session)
                :: else
                fi
#endif
            :: else
            fi
        fi
    }
}

proctype changer()
{
    ended[1] = true;
    is_active = false;
    stamp++;
    retire(1);

    lane = 2;
    attachment = 2;
    is_active = true;
    stamp++
}

init {
    atomic { run writer(); run writer(); run changer() };
    _nr_pr == 1;
    assert(mappings[1] == 0)
}
