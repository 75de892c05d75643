/* What keeps a program's sanitizer from blaming it for what the libraries do. */
#ifndef SPUR_PRELOAD_SANITIZERS_H
#define SPUR_PRELOAD_SANITIZERS_H

/* Every sanitizer defines it. */
#define SANITIZER_SIGN "__sanitizer_set_report_path"

/* Each is NULL in a program that lacks that sanitizer. */
#define OF_SANITIZER(name) __asm__(name) __attribute__((weak, visibility("default")))

void any_sanitizer(void) OF_SANITIZER(SANITIZER_SIGN);
void thread_sanitizer(void) OF_SANITIZER("__tsan_init");
void lsan_ignore_object(const void *block) OF_SANITIZER("__lsan_ignore_object");

/*
 * Only the first two are safe on a thread that the sanitizer is still setting up, which then calls
 * our malloc(). A program that contains the sanitizer exports only the others, and has its own.
 */
void tsan_ignore_begin(void) OF_SANITIZER("__tsan_ignore_thread_begin");
void tsan_ignore_end(void) OF_SANITIZER("__tsan_ignore_thread_end");
void tsan_annotate_begin(const char *file, int line) OF_SANITIZER("AnnotateIgnoreWritesBegin");
void tsan_annotate_end(const char *file, int line) OF_SANITIZER("AnnotateIgnoreWritesEnd");

/* ThreadSanitizer sees our calls of memcpy() and the like, but not the atomics that order them. */
static inline void sanitizers_look_away(void)
{
    if (tsan_ignore_begin)
        tsan_ignore_begin();
    else if (thread_sanitizer && tsan_annotate_begin)
        tsan_annotate_begin("", 0);
}

static inline void sanitizers_look_back(void)
{
    if (tsan_ignore_end)
        tsan_ignore_end();
    else if (thread_sanitizer && tsan_annotate_end)
        tsan_annotate_end("", 0);
}

#endif
