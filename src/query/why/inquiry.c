#include "query/why/inquiry.h"

#include "model/name_pattern.h"
#include "query/schedule/sweep.h"
#include "query/why/trail.h"

enum {
    LONGEST_CHAIN = 8,
    MOST_CLOCK_ERROR_NS = 100000, /* between a kernel's trace and a program's */
};

/* The inquiries into one thread or task, as its time goes by. */
struct agenda {
    VECTOR(struct inquiry *) all; /* in order of begin */
    size_t next;
    VECTOR(struct inquiry *) current;
};

struct subject {
    struct agenda of_intervals, of_places;
    trail intervals, places, interrupts; /* of a CPU, the first has its turns */
    int64_t settled_ns;                  /* up to when its intervals have come */
    bool is_mistaken;                    /* for the kernel's thread of its number */
};

struct inquest {
    struct schedule_listener listener;
    struct stack_watcher watcher;
    struct inquiries *inquiries;
    struct folding *lender;
    const struct pairing *pairing;
    VECTOR(struct subject) subjects; /* by track */
    struct table tasks;              /* agendas, by process and substream */
    VECTOR(struct inquiry *) all;    /* in order of begin */
    size_t admitted_count;
    VECTOR(struct inquiry *) thorough;
    VECTOR(struct inquiry *) crossing; /* from one thread to another, in order of end */
    struct gap_set windows;            /* their times */
    struct gap_set focus;              /* those of all inquiries */
    size_t trail_bytes;
    uint32_t idle; /* stands for the idle threads of all CPUs */
};

static struct time_range times_of(const struct span *span)
{
    return (struct time_range){
        span->begin_ns,
        (int64_t)MIN((int128_t)span->begin_ns + span->duration_ns, (int128_t)INT64_MAX)};
}

static ALWAYS_INLINE uint64_t overlap(struct time_range a, struct time_range b)
{
    int64_t begin_ns = MAX(a.begin_ns, b.begin_ns), end_ns = MIN(a.end_ns, b.end_ns);
    return end_ns > begin_ns ? (uint64_t)end_ns - (uint64_t)begin_ns : 0;
}

/* NULL without memory. It lasts until the next call. */
static ALWAYS_INLINE struct subject *find_subject(struct inquest *inquest, uint32_t track)
{
    while (UNLIKELY(inquest->subjects.count <= track))
        if (!VECTOR_PUSH(&inquest->subjects, (struct subject){.settled_ns = INT64_MIN}))
            return NULL;
    return &inquest->subjects.items[track];
}

/* Agendas */

static ALWAYS_INLINE bool agenda_is_due(const struct agenda *agenda, int64_t time_ns)
{
    return agenda->current.count || (agenda->next < agenda->all.count &&
                                     agenda->all.items[agenda->next]->span.begin_ns < time_ns);
}

/* Leaves those in `current` that meet the times. False without memory. */
static bool agenda_advance(struct agenda *agenda, struct time_range times)
{
    for (; agenda->next < agenda->all.count &&
           agenda->all.items[agenda->next]->span.begin_ns < times.end_ns;
         agenda->next++)
        if (!VECTOR_PUSH(&agenda->current, agenda->all.items[agenda->next]))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < agenda->current.count; i++)
        if (times_of(&agenda->current.items[i]->span).end_ns > times.begin_ns)
            agenda->current.items[kept++] = agenda->current.items[i];
    agenda->current.count = kept;
    return true;
}

static void agenda_free(struct agenda *agenda)
{
    VECTOR_FREE(&agenda->all);
    VECTOR_FREE(&agenda->current);
}

/* A pass that started late has not seen the forks before, and so may have given a span to an
 * earlier thread of its number. The sweep has seen them by now. */
static bool admit(struct inquest *inquest, struct inquiry *inquiry)
{
    struct span *span = &inquiry->span;
    const struct track_table *tracks = &inquest->pairing->request->folding->tracks;
    const struct track *track = track_at(tracks_get(tracks, span->track), span->begin_ns);
    if (span->end_track)
        span->end_track = track_at(tracks_get(tracks, span->end_track), span->begin_ns)->index;
    span->track = track->index;
    struct subject *subject = find_subject(inquest, inquiry_thread(inquiry));
    void **task = span->substream
                      ? table_slot_pair(&inquest->tasks, track->process->index, span->substream)
                      : NULL;
    if (!subject ||
        (span->substream &&
         (!task || (!*task && !(*task = ARENA_NEW(&inquest->tasks.keys, struct agenda))))))
        return false;
    struct agenda *of_places = task ? *task : &subject->of_places;
    return VECTOR_PUSH(&subject->of_intervals.all, inquiry) &&
           VECTOR_PUSH(&of_places->all, inquiry);
}

/* Puts those on their agendas that begin before then. */
static ALWAYS_INLINE bool admit_until(struct inquest *inquest, int64_t time_ns)
{
    while (inquest->admitted_count < inquest->all.count &&
           UNLIKELY(inquest->all.items[inquest->admitted_count]->span.begin_ns < time_ns))
        if (!admit(inquest, inquest->all.items[inquest->admitted_count++]))
            return false;
    return true;
}

/* Trails */

/* Only a wait that has yet to end can lead back to a piece. */
static int64_t find_needed_time(const struct inquest *inquest, int64_t now_ns)
{
    const struct schedule *schedule = &inquest->inquiries->schedule;
    int64_t needed_ns = now_ns;
    for (size_t i = 0; i < inquest->thorough.count; i++) {
        uint32_t index = inquiry_thread(inquest->thorough.items[i]);
        struct time_range times = times_of(&inquest->thorough.items[i]->span);
        const struct scheduled_thread *thread =
            index < schedule->threads.count ? &schedule->threads.items[index] : NULL;
        int64_t since_ns = MAX(inquest->subjects.items[index].settled_ns, times.begin_ns);
        if (thread && thread->seen != SEEN_RUNNING && since_ns < times.end_ns)
            needed_ns = MIN(needed_ns, since_ns);
    }
    return needed_ns;
}

static bool remember_since(struct inquest *inquest, trail *pieces, struct piece piece,
                           int64_t needed_ns)
{
    return (pieces->count < pieces->capacity ||
            trail_make_room(pieces, find_needed_time(inquest, needed_ns), &inquest->trail_bytes)) &&
           VECTOR_PUSH(pieces, piece);
}

static bool remember(struct inquest *inquest, trail *pieces, struct piece piece)
{
    return remember_since(inquest, pieces, piece, piece.times.begin_ns);
}

/* Places */

static const struct span_stack *stack_of(const struct inquest *inquest, uint32_t thread)
{
    const struct open_spans *open = &inquest->pairing->open;
    return thread < open->of_threads.count ? open->of_threads.items[thread] : NULL;
}

/* A whole span stays on its stack for a while after its end. */
static const struct open_span *innermost_at(const struct span_stack *stack, int64_t time_ns)
{
    const struct open_span *span = stack ? stack->top : NULL;
    while (span && (span->span.begin_ns > time_ns ||
                    (span->is_whole && times_of(&span->span).end_ns <= time_ns)))
        span = span->below;
    return span;
}

/* Up to when it is sure to be the innermost: a loss may hide its end, or a child. */
static ALWAYS_INLINE int64_t sure_until(const struct inquest *inquest, const struct open_span *span,
                                        int64_t until_ns)
{
    const struct gap_set *gaps = inquest->pairing->streams[span->span.stream].gaps;
    struct time_range times = {span->span.begin_ns, until_ns};
    return gap_set_meets(gaps, times) ? gap_set_whole_until(gaps, times) : until_ns;
}

static uint32_t find_base(struct inquiry *inquiry, const struct span_stack *stack)
{
    for (const struct open_span *span = stack && !inquiry->has_base ? stack->top : NULL;
         span && !inquiry->base; span = span->below)
        if (span->span.begin_ns == inquiry->span.begin_ns && span->span.name == inquiry->span.name)
            inquiry->base = span->span.path;
    inquiry->has_base = true;
    return inquiry->base;
}

static bool take_place(struct stack_watcher *watcher, const struct pairing *pairing,
                       const struct span_stack *stack, int64_t until_ns)
{
    struct inquest *inquest =
        (struct inquest *)((char *)watcher - offsetof(struct inquest, watcher));
    struct time_range times = {stack->reached_ns, until_ns};
    inquest->pairing = pairing;
    if (!admit_until(inquest, until_ns))
        return false;
    void **task = stack->substream
                      ? table_find_pair(&inquest->tasks, stack->process, stack->substream)
                      : NULL;
    struct subject *subject = stack->substream ? NULL : find_subject(inquest, stack->owner);
    struct agenda *agenda = task ? *task : subject ? &subject->of_places : NULL;
    if (!agenda)
        return stack->substream;
    bool is_due = agenda_is_due(agenda, until_ns),
         is_near = subject && gap_set_meets(&inquest->windows, times);
    if (LIKELY(!is_due && !is_near))
        return true;
    uint32_t path = stack->top->span.path;
    struct time_range sure = {times.begin_ns, sure_until(inquest, stack->top, until_ns)};
    if ((is_near && sure.end_ns > sure.begin_ns &&
         !remember(inquest, &subject->places, (struct piece){sure, .path = path})) ||
        (is_due && !agenda_advance(agenda, times)))
        return false;
    for (size_t i = 0; i < agenda->current.count; i++) {
        struct inquiry *inquiry = agenda->current.items[i];
        uint64_t time_ns = overlap(sure, times_of(&inquiry->span));
        inquiry->has_moved |=
            task && !stack->top->is_whole && pairing->latest_track != inquiry->span.track;
        if (time_ns &&
            !place_times_add(&inquiry->account->places, find_base(inquiry, stack), path, time_ns))
            return false;
    }
    return true;
}

static bool enter_places(struct inquest *inquest, struct account *account, uint32_t thread,
                         struct time_range times)
{
    const trail *places = &inquest->subjects.items[thread].places;
    for (const struct piece *piece = trail_find(places, times.begin_ns);
         piece && piece < places->items + places->count && piece->times.begin_ns < times.end_ns;
         piece++)
        if (!place_times_add(&account->places, 0, piece->path, overlap(piece->times, times)))
            return false;
    const struct span_stack *stack = stack_of(inquest, thread);
    const struct open_span *span;
    for (int64_t from_ns = stack ? MAX(stack->reached_ns, times.begin_ns) : times.end_ns, until_ns;
         from_ns < times.end_ns && (span = innermost_at(stack, from_ns)); from_ns = until_ns) {
        until_ns = span->is_whole ? MIN(times_of(&span->span).end_ns, times.end_ns) : times.end_ns;
        uint64_t time_ns =
            overlap((struct time_range){from_ns, sure_until(inquest, span, until_ns)}, times);
        if (time_ns && !place_times_add(&account->places, 0, span->span.path, time_ns))
            return false;
    }
    return true;
}

/* Causes */

static bool enter_piece(struct inquest *inquest, struct account *account, uint32_t thread,
                        const struct piece *piece, struct time_range times, uint32_t base,
                        unsigned depth);

static bool enter_cause(struct account *account, const struct piece *piece, uint32_t thread,
                        uint64_t time_ns, uint32_t base, struct cause **entered)
{
    struct cause *cause = *entered =
        time_ns ? account_add(account, piece->state, piece->kind, thread, time_ns) : NULL;
    if (!cause)
        return !time_ns;
    cause->handler = cause->count == 1 || cause->handler == piece->handler ? piece->handler : NULL;
    cause->is_interrupt |= piece->is_interrupt;
    cause->is_unsure |= piece->is_unsure;
    return !piece->path || place_times_add(&cause->places, base, piece->path, time_ns);
}

static uint32_t holder_of(struct inquest *inquest, uint32_t thread)
{
    if (!inquest->inquiries->schedule.threads.items[thread].is_idle)
        return thread;
    return inquest->idle = inquest->idle ? inquest->idle : thread;
}

static bool enter_holders(struct inquest *inquest, struct account *account,
                          const struct piece *wait, struct time_range times, uint32_t base)
{
    const struct schedule *schedule = &inquest->inquiries->schedule;
    const trail *turns = &inquest->subjects.items[wait->other].intervals;
    uint64_t left_ns = overlap(times, times);
    struct cause *cause;
    for (const struct piece *turn = trail_find(turns, times.begin_ns);
         turn && turn < turns->items + turns->count && turn->times.begin_ns < times.end_ns;
         turn++) {
        left_ns -= MIN(overlap(turn->times, times), left_ns);
        if (!enter_cause(account, wait, holder_of(inquest, turn->other),
                         overlap(turn->times, times), base, &cause))
            return false;
    }
    struct interval turn;
    uint64_t time_ns = wait->other && schedule_peek_cpu(schedule, wait->other, times.end_ns, &turn)
                           ? MIN(overlap(turn.times, times), left_ns)
                           : 0;
    return (!time_ns ||
            enter_cause(account, wait, holder_of(inquest, turn.thread), time_ns, base, &cause)) &&
           enter_cause(account, wait, 0, left_ns - time_ns, base, &cause);
}

/* For a time in which the thread was running. A span that lies within an interrupt is its work. */
static void enter_interrupts(const struct inquest *inquest, struct account *account,
                             uint32_t thread, struct time_range times, struct time_range whole)
{
    const trail *interrupts = &inquest->subjects.items[thread].interrupts;
    for (const struct piece *piece = trail_find(interrupts, times.begin_ns);
         piece && piece < interrupts->items + interrupts->count &&
         piece->times.begin_ns < times.end_ns;
         piece++)
        if (piece->times.begin_ns > whole.begin_ns || piece->times.end_ns < whole.end_ns)
            account->interrupted_ns[piece->kind] += overlap(piece->times, times);
}

static bool enter_thread(struct inquest *inquest, struct account *account, uint32_t thread,
                         struct time_range times, unsigned depth)
{
    const trail *intervals = &inquest->subjects.items[thread].intervals;
    account->total_ns += overlap(times, times);
    for (const struct piece *piece = trail_find(intervals, times.begin_ns);
         piece && piece < intervals->items + intervals->count &&
         piece->times.begin_ns < times.end_ns;
         piece++)
        if (!enter_piece(inquest, account, thread, piece, times, 0, depth))
            return false;
    struct interval last;
    return (!schedule_peek(&inquest->inquiries->schedule, thread, times.end_ns, &last) ||
            enter_piece(inquest, account, thread, &(struct piece){.times = last.times}, times, 0,
                        depth)) &&
           enter_places(inquest, account, thread, times);
}

static bool enter_piece(struct inquest *inquest, struct account *account, uint32_t thread,
                        const struct piece *piece, struct time_range times, uint32_t base,
                        unsigned depth)
{
    struct cause *cause;
    if (piece->state == THREAD_RUNNING)
        enter_interrupts(inquest, account, thread, ranges_intersect(times, piece->times), times);
    times = ranges_intersect(times, piece->times);
    if (piece->state == THREAD_RUNNABLE)
        return enter_holders(inquest, account, piece, times, base);
    if (!enter_cause(account, piece, piece->other, overlap(times, times), base, &cause))
        return false;
    times.end_ns = MIN(times.end_ns, piece->woken_ns);
    if (!cause || !piece->other || depth == LONGEST_CHAIN || times.end_ns <= times.begin_ns)
        return true;
    return (cause->meanwhile || (cause->meanwhile = calloc(1, sizeof *cause->meanwhile))) &&
           enter_thread(inquest, cause->meanwhile, piece->other, times, depth + 1);
}

static bool is_in_call(const struct inquest *inquest, const struct open_span *span,
                       const char *const *globs)
{
    struct span_classes *classes = &inquest->pairing->request->folding->classes;
    const char *name = span && span_classes_is_system_call(classes, span->span.name)
                           ? span_classes_text(classes, span->span.name)
                           : NULL;
    for (; name && *globs; globs++)
        if (name_matches(*globs, name))
            return true;
    return false;
}

/* The system calls tell what the scheduler's events alone cannot. */
static void describe_wait(const struct inquest *inquest, const struct interval *interval,
                          const struct open_span *place, struct piece *piece)
{
    static const char *const sleeps[] = {"*nanosleep*", NULL},
                             *const syncs[] = {"f*sync", "sync*", "msync", NULL},
                             *const sends[] = {"send*", "write*", NULL};
    const struct wake_source *source = interval->source;
    piece->kind = source                                     ? source->kind
                  : inquest->inquiries->schedule.has_wakeups ? CAUSE_UNKNOWN
                                                             : CAUSE_OTHER;
    if (!source)
        return;
    *piece = (struct piece){
        piece->times,   source->time_ns,      source->handler,
        source->thread, piece->path,          piece->state,
        source->kind,   source->is_interrupt, source->kind == CAUSE_THREAD && !source->is_sure};
    if (source->kind == CAUSE_NETWORK) {
        /* Over loopback, the sender delivers its own data. */
        const struct open_span *call =
            innermost_at(stack_of(inquest, source->thread), source->time_ns);
        piece->other = is_in_call(inquest, call, sends) && source->calm_ns < call->span.begin_ns
                           ? source->thread
                           : 0;
    } else if ((source->kind == CAUSE_OTHER || piece->is_unsure) &&
               is_in_call(inquest, place, sleeps)) {
        *piece = (struct piece){piece->times, .path = piece->path, .state = piece->state,
                                .kind = CAUSE_TIMER};
    } else if (source->kind == CAUSE_OTHER && interval->is_uninterruptible &&
               is_in_call(inquest, place, syncs)) {
        piece->kind = CAUSE_DISK;
    }
}

static bool lies_deep_in(int64_t time_ns, struct time_range times)
{
    return (int128_t)time_ns - times.begin_ns > MOST_CLOCK_ERROR_NS &&
           (int128_t)times.end_ns - time_ns > MOST_CLOCK_ERROR_NS;
}

/*
 * Only a number joins a program's trace to its kernel's, and to make an event a thread must run on
 * the event's CPU.
 */
static bool contradicts(const struct inquest *inquest, const struct inquiry *inquiry,
                        const struct interval *interval)
{
    const struct span *span = &inquiry->span;
    const struct trace *trace = inquest->pairing->streams[span->stream].stream->trace;
    if (!trace->kernel || trace->kernel == trace)
        return false;
    bool holds_begin =
        span->track == interval->thread && lies_deep_in(span->begin_ns, interval->times);
    if (interval->state == THREAD_RUNNING)
        return holds_begin && inquiry->has_cpu && interval->cpu &&
               tracks_get(&inquest->lender->tracks, interval->cpu)->number != inquiry->cpu;
    return (interval->state == THREAD_BLOCKED || interval->state == THREAD_RUNNABLE) &&
           (holds_begin || lies_deep_in(times_of(span).end_ns, interval->times));
}

static bool take_interval(struct schedule_listener *listener, const struct pairing *pairing,
                          const struct interval *interval)
{
    struct inquest *inquest = (struct inquest *)listener;
    inquest->pairing = pairing;
    if (!admit_until(inquest, interval->times.end_ns) ||
        !find_subject(inquest, MAX(MAX(interval->thread, interval->cpu),
                                   interval->source ? interval->source->thread : 0)))
        return false;
    struct subject *subject = &inquest->subjects.items[interval->thread];
    bool is_due = agenda_is_due(&subject->of_intervals, interval->times.end_ns),
         is_near = gap_set_meets(&inquest->windows, interval->times);
    if (LIKELY(!is_due && !is_near)) {
        subject->settled_ns = interval->times.end_ns;
        return true;
    }
    /* A thread's spans do not change while it is off its CPU. */
    const struct span_stack *stack = stack_of(inquest, interval->thread);
    const struct open_span *place =
        interval->state == THREAD_RUNNING ? NULL : innermost_at(stack, interval->times.begin_ns);
    struct piece piece = {interval->times,
                          .path = place && sure_until(inquest, place, interval->times.end_ns) >
                                               interval->times.begin_ns
                                      ? place->span.path
                                      : 0,
                          .state = interval->state};
    if (interval->state == THREAD_BLOCKED) {
        describe_wait(inquest, interval, place, &piece);
    } else if (interval->state == THREAD_RUNNABLE) {
        piece.kind = CAUSE_PREEMPTED;
        piece.other = interval->cpu;
    } else if (is_near && !remember(inquest, &inquest->subjects.items[interval->cpu].intervals,
                                    (struct piece){interval->times, .other = interval->thread})) {
        return false;
    }
    if ((is_near && !remember(inquest, &subject->intervals, piece)) ||
        (is_due && !agenda_advance(&subject->of_intervals, interval->times)))
        return false;
    subject->settled_ns = interval->times.end_ns;
    for (size_t i = 0; i < subject->of_intervals.current.count; i++) {
        struct inquiry *inquiry = subject->of_intervals.current.items[i];
        struct time_range times = times_of(&inquiry->span);
        uint64_t time_ns = overlap(times, piece.times);
        if (!inquiry->span.substream && contradicts(inquest, inquiry, interval)) {
            inquest->subjects.items[interval->thread].is_mistaken = true;
            inquest->inquiries->mistaken_thread = interval->thread;
        }
        if (time_ns && !inquiry->has_moved &&
            !(inquiry->is_thorough
                  ? enter_piece(inquest, inquiry->account, interval->thread, &piece, times,
                                place && !inquiry->span.substream ? find_base(inquiry, stack) : 0,
                                0)
                  : account_add(inquiry->account, piece.state, piece.kind, 0, time_ns) != NULL))
            return false;
    }
    return true;
}

/* Its thread's interval has yet to end, and will need it. */
static bool remember_interrupt(struct inquest *inquest, uint32_t thread, struct piece piece)
{
    const struct scheduled_thread *own = &inquest->inquiries->schedule.threads.items[thread];
    if (!thread || own->is_idle || !gap_set_meets(&inquest->windows, piece.times))
        return true;
    struct subject *subject = find_subject(inquest, thread);
    return subject && remember_since(inquest, &subject->interrupts, piece, own->since_ns);
}

static bool take_interrupt(struct schedule_listener *listener, uint32_t thread,
                           struct time_range times, enum cause_kind kind)
{
    struct inquest *inquest = (struct inquest *)listener;
    struct inquiry **crossing = inquest->crossing.items;
    size_t first = 0;
    for (size_t end = inquest->crossing.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (times_of(&crossing[middle]->span).end_ns < times.begin_ns)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first;
         i < inquest->crossing.count && times_of(&crossing[i]->span).end_ns <= times.end_ns; i++)
        crossing[i]->ends_in_interrupt |= inquiry_thread(crossing[i]) == thread;
    return remember_interrupt(inquest, thread, (struct piece){times, .kind = kind});
}

/* Before and after */

static int compare_ends(const void *a, const void *b)
{
    return COMPARE(times_of(&(*(struct inquiry *const *)a)->span).end_ns,
                   times_of(&(*(struct inquiry *const *)b)->span).end_ns);
}

static int compare_begins(const void *a, const void *b)
{
    return COMPARE((*(struct inquiry *const *)a)->span.begin_ns,
                   (*(struct inquiry *const *)b)->span.begin_ns);
}

static bool schedule_inquiry(struct inquest *inquest, struct inquiry *inquiry)
{
    const struct span *span = &inquiry->span;
    struct time_range times = times_of(span);
    inquiry->account->total_ns += span->duration_ns;
    inquiry->has_moved = span->substream && span->end_track && span->end_track != span->track;
    times.end_ns = MIN(times.end_ns, INT64_MAX - 1);
    return find_subject(inquest, inquiry_thread(inquiry)) && gap_set_add(&inquest->focus, times) &&
           (inquiry_thread(inquiry) == span->track || VECTOR_PUSH(&inquest->crossing, inquiry)) &&
           (!inquiry->is_thorough ||
            (VECTOR_PUSH(&inquest->thorough, inquiry) && gap_set_add(&inquest->windows, times)));
}

static bool plan(struct inquest *inquest)
{
    bool sound = true;
    for (size_t i = 0; sound && i < inquest->inquiries->list.count; i++)
        sound = VECTOR_PUSH(&inquest->all, &inquest->inquiries->list.items[i]);
    VECTOR_SORT(&inquest->all, compare_begins);
    for (size_t i = 0; sound && i < inquest->all.count; i++)
        sound = schedule_inquiry(inquest, inquest->all.items[i]);
    VECTOR_SORT(&inquest->crossing, compare_ends);
    return sound;
}

/* Only the whole sweep tells whose switches the trace has. */
static bool close_account(const struct inquest *inquest, struct account *account, uint32_t thread)
{
    const struct schedule *schedule = &inquest->inquiries->schedule;
    if (!schedule_covers(schedule, inquest->lender, thread))
        account_forget_causes(account);
    for (size_t i = 0; i < account->causes.count; i++) {
        struct cause *cause = &account->causes.items[i];
        cause->is_unsure |=
            cause->kind == CAUSE_PREEMPTED && cause->thread &&
            schedule_coverage(inquest->lender, schedule->threads.items[thread].trace) != COVERS_ALL;
        if (cause->meanwhile && !close_account(inquest, cause->meanwhile, cause->thread))
            return false;
    }
    return account_close(account);
}

static bool close_accounts(const struct inquest *inquest)
{
    const struct schedule *schedule = &inquest->inquiries->schedule;
    struct inquiry *first = inquest->inquiries->list.items,
                   *end = first + inquest->inquiries->list.count;
    for (struct inquiry *inquiry = first; inquiry < end; inquiry++) {
        uint32_t thread = inquiry_thread(inquiry);
        /* An idle thread does nothing else. */
        inquiry->ends_in_interrupt |= thread != inquiry->span.track &&
                                      thread < schedule->threads.count &&
                                      schedule->threads.items[thread].is_idle;
        if (inquiry->ends_in_interrupt) {
            uint64_t total_ns = inquiry->account->total_ns;
            account_free(inquiry->account);
            *inquiry->account = (struct account){.total_ns = total_ns};
        } else if (inquiry->has_moved ||
                   (thread < inquest->subjects.count &&
                    inquest->subjects.items[thread].is_mistaken) ||
                   (thread < schedule->threads.count && schedule->threads.items[thread].trace &&
                    !schedule_covers(schedule, inquest->lender, thread)))
            account_forget_causes(inquiry->account);
    }
    for (struct inquiry *inquiry = first; inquiry < end; inquiry++)
        if (inquiry->is_thorough &&
            !close_account(inquest, inquiry->account, inquiry_thread(inquiry)))
            return false;
    return true;
}

bool inquiries_run(struct inquiries *inquiries, const struct selection *selection, unsigned threads,
                   struct spur_error *error)
{
    struct inquest inquest = {
        {take_interval, take_interrupt}, {take_place}, inquiries, .lender = selection->folding};
    struct notices unheard = {0};
    inquiries->schedule = (struct schedule){.range = ALL_TIME, .listener = &inquest.listener};
    struct sweep sweep = {selection,
                          threads,
                          &inquiries->schedule,
                          &inquest.watcher,
                          &inquiries->paths,
                          &inquest.focus,
                          NULL,
                          &unheard};
    bool sound = !inquiries->list.count || ((plan(&inquest) || fail_memory(error)) &&
                                            sweep_run(&sweep, &(struct tally){0}, error) &&
                                            (close_accounts(&inquest) || fail_memory(error)));
    inquiries->schedule.listener = NULL;
    for (struct subject *subject = inquest.subjects.items;
         subject && subject < inquest.subjects.items + inquest.subjects.count; subject++) {
        agenda_free(&subject->of_intervals);
        agenda_free(&subject->of_places);
        VECTOR_FREE(&subject->intervals);
        VECTOR_FREE(&subject->places);
        VECTOR_FREE(&subject->interrupts);
    }
    void **slot;
    for (size_t at = 0; (slot = table_next(&inquest.tasks, &at));)
        if (*slot)
            agenda_free(*slot);
    table_free(&inquest.tasks);
    VECTOR_FREE(&inquest.subjects);
    VECTOR_FREE(&inquest.all);
    VECTOR_FREE(&inquest.thorough);
    VECTOR_FREE(&inquest.crossing);
    gap_set_free(&inquest.windows);
    gap_set_free(&inquest.focus);
    notices_free(&unheard);
    return sound;
}

void inquiries_free(struct inquiries *inquiries)
{
    VECTOR_FREE(&inquiries->list);
    VECTOR_FREE(&inquiries->paths);
    schedule_free(&inquiries->schedule);
}
