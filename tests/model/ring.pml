/*
 * The protocol of src/tracer/core/ring.h: two writers on one CPU, which may be restarted or killed
 * between any two stores, and either a reader or, with -DFLIGHT, a snapshot.
 *
 * An event is the number of events committed before it, plus 1. So whatever is read can be checked.
 * -DNO_CURSOR_CHECK and -DNO_RECHECK each take a safeguard out, and must make an assertion fail.
 */
#define SLOTS 2
#define ROOM 2
#define EVENTS 5
#define NONE 255
#define JUNK 99

/* The cursor. Its parts change together. */
byte packet = 1, filled;
bit window;

byte window_slot[2], window_packet[2];
byte consumed = 1;
byte start_number[SLOTS], start_before[SLOTS];
byte end_number[SLOTS], end_filled[SLOTS], end_next[SLOTS];
byte data[SLOTS * ROOM];

byte committed;           /* the truth, which no process of the real thing can see */
byte in_sequence = NONE; /* the writer whose restartable sequence is running */

/* Another writer's running means that this one was preempted. */
#define STORE(what) \
    if \
    :: atomic { in_sequence == _pid -> what } \
    :: in_sequence != _pid -> goto again \
    fi

#define IS_FREE(s) (s != slot && !(end_number[s] >= seen && end_number[s] < number))

proctype writer()
{
    byte my_packet, my_filled, slot, number, seen, next, before;
    bit my_window;
again:
    atomic { slot = 0; number = 0; seen = 0; next = 0; before = 0;
             my_packet = packet; my_filled = filled; my_window = window };
    if
    :: committed >= EVENTS -> goto done
    :: else
    fi;
    slot = window_slot[my_window];
    number = window_packet[my_window];
    if
    :: my_filled == ROOM ->
        seen = consumed;
        if
        :: number >= seen && number - seen < SLOTS - 1 && IS_FREE(1 - slot) -> next = 1 - slot
        :: else ->
#ifdef FLIGHT
            if
            :: my_packet == packet && my_filled == filled && my_window == window ->
                d_step { consumed = (consumed == seen -> seen + 1 : consumed) };
                assert(consumed <= packet)
            :: else
            fi;
#endif
            goto again
        fi
    :: else
    fi;
    before = start_before[slot];

    atomic {
        in_sequence = _pid;
#ifndef NO_CURSOR_CHECK
        if
        :: my_packet != packet || my_filled != filled || my_window != window -> goto again
        :: else
        fi
#endif
    };
    if
    :: my_filled == ROOM ->
        STORE(end_filled[slot] = my_filled);
        STORE(end_number[slot] = number; end_next[slot] = next);
        STORE(start_before[next] = before + my_filled);
        STORE(start_number[next] = number + 1);
        STORE(data[next * ROOM] = JUNK);
        STORE(data[next * ROOM] = committed + 1);
        STORE(window_slot[1 - my_window] = next);
        STORE(window_packet[1 - my_window] = number + 1);
        STORE(packet = number + 1; filled = 1; window = 1 - my_window; committed++)
    :: else ->
        STORE(data[slot * ROOM + my_filled] = JUNK);
        STORE(data[slot * ROOM + my_filled] = committed + 1);
        STORE(packet = my_packet; filled = my_filled + 1; window = my_window; committed++)
    fi;
    goto again;
done:
    skip
}

#ifdef FLIGHT

#ifdef NO_RECHECK
#define IS_INTACT(n) true
#else
#define IS_INTACT(n) (consumed <= n)
#endif

proctype reader()
{
    byte number, count, slot, total, first, second, before, started;
    atomic { number = packet; count = filled; total = committed };
    if
    :: number == 1
    :: number > 1 && end_number[0] == number - 1 -> slot = end_next[0]
    :: number > 1 && end_number[1] == number - 1 -> slot = end_next[1]
    :: else -> goto done
    fi;
    do
    ::  started = start_number[slot];
        before = start_before[slot];
        first = data[slot * ROOM];
        second = data[slot * ROOM + 1];
        if
        :: started == number && IS_INTACT(number)
        :: else -> break
        fi;
        /* The packet is whole, and ends where the one after it begins. */
        assert(before + count == total && (count < 1 || first == before + 1) && (count < 2 || second == before + 2));
        total = before;
        number--;
        if
        :: number > 0 && end_number[1 - slot] == number -> slot = 1 - slot; count = end_filled[slot]
        :: else -> break
        fi
    od;
done:
    skip
}

#else

/* Its last pass may come at any moment, as when the writers have been killed there. */
proctype reader()
{
    byte open, count, slot, total, taken, i;
    do
    ::  atomic { open = packet; count = filled; total = committed };
        do
        :: consumed < open ->
            assert(end_number[slot] == consumed);
            for (i : 1 .. end_filled[slot]) {
                taken++;
                assert(data[slot * ROOM + i - 1] == taken)
            };
            slot = end_next[slot];
            consumed++
        :: else -> break
        od;
        if
        :: true -> break
        :: true
        fi
    od;
    for (i : 1 .. count) {
        assert(data[slot * ROOM + i - 1] == taken + i)
    };
    assert(taken + count == total)
}

#endif

init {
    atomic { window_packet[0] = 1; start_number[0] = 1; run writer(); run writer(); run reader() }
}
