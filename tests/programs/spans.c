/* Spans whose ends a reader could give to the wrong begins. The field `part` names each. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

#include "scenario.h"

SPUR_SPAN_EVENT(test, work, SPUR_INFO, SPUR_U32(part));
SPUR_SPAN_EVENT(test, query, SPUR_INFO, SPUR_U8(part), SPUR_STR(text), SPUR_U64(size));
/* Just before the end of that part. */
SPUR_EVENT(test, ending, SPUR_INFO, SPUR_U32(part));

static void end_part(struct spur_span *span, uint32_t part)
{
    SPUR_EMIT(test, ending, part);
    SPUR_SPAN_END(*span);
}

static jmp_buf way_out;

static void jump_out(void)
{
    SPUR_SPAN(test, work, 1);
    longjmp(way_out, 1);
}

static void jumps(long count, long unused)
{
    (void)unused;
    struct spur_span outer = SPUR_SPAN_BEGIN(test, work, 0, 0);
    for (volatile long i = 0; i < count; i++)
        if (!setjmp(way_out))
            jump_out();
    end_part(&outer, 0);
}

/* While the test holds the recorder, the end of part 0 and the begin of part 1 find no room. */
static void lossy(long flood, long unused)
{
    (void)unused;
    struct spur_span outer = SPUR_SPAN_BEGIN(test, work, 0, 2);
    struct spur_span span = SPUR_SPAN_BEGIN(test, work, 0, 0);
    meet_test();
    emit_counts(0, 0, flood);
    end_part(&span, 0);
    span = SPUR_SPAN_BEGIN(test, work, 0, 1);
    meet_test();
    end_part(&span, 1);
    end_part(&outer, 2);
}

static void move_to(long cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    REQUIRE(sched_setaffinity(0, sizeof set, &set) == 0);
}

/* The busy CPU's buffer forgets the end of part 0 and the begin of part 1. */
static void migrating(long quiet_cpu, long busy_cpu)
{
    move_to(quiet_cpu);
    struct spur_span outer = SPUR_SPAN_BEGIN(test, work, 0, 2);
    struct spur_span span = SPUR_SPAN_BEGIN(test, work, 0, 0);
    move_to(busy_cpu);
    end_part(&span, 0);
    span = SPUR_SPAN_BEGIN(test, work, 0, 1);
    emit_counts(0, 0, 20000);
    move_to(quiet_cpu);
    end_part(&span, 1);
    end_part(&outer, 2);
}

static struct spur_span handed;
static uint32_t handed_part;

static void *take_over(void *unused)
{
    struct spur_span own = SPUR_SPAN_BEGIN(test, work, 0, handed_part + 1);
    end_part(&handed, handed_part++);
    handed = own;
    return unused;
}

/* Each thread begins a span, and then ends that of the thread before it. */
static void relay(long count, long unused)
{
    (void)unused;
    handed = SPUR_SPAN_BEGIN(test, work, 0, 0);
    for (pthread_t thread; count--;)
        REQUIRE(!pthread_create(&thread, NULL, take_over, NULL) && !pthread_join(thread, NULL));
    end_part(&handed, handed_part);
}

/* The child ends its copy of part 0 within a span of its own. */
static void forking(long first, long second)
{
    (void)first, (void)second;
    struct spur_span inherited = SPUR_SPAN_BEGIN(test, work, 0, 0);
    if (fork() == 0) {
        struct spur_span own = SPUR_SPAN_BEGIN(test, work, 0, 1);
        SPUR_SPAN_END(inherited);
        end_part(&own, 1);
        _exit(0);
    }
    REQUIRE(wait(NULL) > 0);
    end_part(&inherited, 0);
}

static void held(long part, long unused)
{
    (void)unused;
    struct spur_span span = SPUR_SPAN_BEGIN(test, work, 0, part);
    meet_test();
    end_part(&span, part);
}

static void shapes(long count, long unused)
{
    (void)unused;
    char text[400] = "";
    for (long i = 0; i < count; i++) {
        memset(text, 'x', i % 2 ? 3 : sizeof text - 1);
        text[i % 2 ? 3 : sizeof text - 1] = '\0';
        struct spur_span outer = SPUR_SPAN_BEGIN(test, work, UINT64_MAX - i, i);
        SPUR_SPAN(test, query, i, text, UINT64_MAX - i);
        SPUR_SPAN_END(outer);
    }
}

/* The recorder, which is the parent, stands still for the first parts. All are within one more. */
static void stalling(long stalled, long later)
{
    REQUIRE(kill(getppid(), SIGSTOP) == 0);
    SPUR_SPAN(test, query, 0, "", 0);
    for (long part = 0; part < stalled + later; part++) {
        if (part == stalled)
            REQUIRE(kill(getppid(), SIGCONT) == 0);
        SPUR_SPAN(test, work, part);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"jumps", jumps},   {"lossy", lossy},       {"migrating", migrating},
        {"relay", relay},   {"forking", forking},   {"held", held},
        {"shapes", shapes}, {"stalling", stalling}, {0}};
    return run_scenario(scenarios, argc, argv);
}
