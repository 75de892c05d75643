#include "tracer/linux/registration.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/core/log.h"
#include "tracer/linux/plan.h"
#include "tracer/linux/standalone.h"

enum {
    /* Out of the way of the program's own, but within the smallest table of descriptors. */
    MAILBOX_DESCRIPTOR = 60,
    USUAL_CLASS_BYTES = 512,
};

static bool is_started;
static bool was_launched;                /* by a recorder, so that every gate stays open */
static struct attachment *own_recording; /* for SPUR_OUTPUT */
static int mailbox_fd = -1;
static struct stat mailbox_status;

/* Starting */

static struct mailbox *map_shared_mailbox(void)
{
    if (getauxval(AT_SECURE) || !spur_file_may_have(sizeof(struct mailbox)))
        return NULL;
    int fd = memfd_create(MAILBOX_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    mailbox_fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, MAILBOX_DESCRIPTOR);
    spur_close(fd);
    struct mailbox *mailbox = NULL;
    /* Sealed, since a child could otherwise shrink it under its parent. */
    if (mailbox_fd >= 0 && fchmod(mailbox_fd, S_IRUSR | S_IWUSR) == 0 &&
        ftruncate(mailbox_fd, sizeof *mailbox) == 0 &&
        fcntl(mailbox_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        fstat(mailbox_fd, &mailbox_status) == 0)
        mailbox = spur_map(mailbox_fd, 0, sizeof *mailbox);
    if (!mailbox) {
        spur_close(mailbox_fd);
        mailbox_fd = -1;
    }
    return mailbox;
}

static struct mailbox *make_mailbox(void)
{
    struct mailbox *mailbox = map_shared_mailbox();
    if (!mailbox && !(mailbox = spur_map_private(sizeof *mailbox)))
        return NULL;
    madvise(mailbox, sizeof *mailbox, MADV_DONTDUMP);
    mailbox->gate_ready = true;
    mailbox->classes.populated_bytes = CLASS_TABLE_BYTES;
    memcpy(mailbox->magic, MAILBOX_MAGIC, sizeof mailbox->magic);
    return mailbox;
}

static struct attachment *attach(struct session *session)
{
    struct attachment *attachment = is_started ? spur_member_attach(session, NULL, 0) : NULL;
    if (!attachment)
        spur_report("cannot start the tracer: %s; not recording", strerror(errno));
    was_launched |= attachment != NULL;
    return attachment;
}

static void join_named_session(const char *name, size_t size_bytes)
{
    char path[SESSION_PATH_BYTES + 1] = "";
    struct session session;
    memcpy(path, name, size_bytes < SESSION_PATH_BYTES ? size_bytes : SESSION_PATH_BYTES);
    if (spur_session_join(&session, path))
        attach(&session);
    else if (errno == EPROTO)
        spur_report(
            "%s: this program's tracer and spur differ in version or word size; not recording",
            path);
    /* A program may well be started after the recording that it inherited has ended. */
    else if (errno != ENOENT && errno != ESRCH)
        spur_report("%s: %s; not recording", path, strerror(errno));
}

static void start(void)
{
    struct mailbox *mailbox = make_mailbox();
    is_started = mailbox && spur_member_start(mailbox);
    for (const char *paths = secure_getenv(SESSION_VARIABLE); paths && *paths;
         paths += *paths == ':') {
        size_t size_bytes = strcspn(paths, ":");
        join_named_session(paths, size_bytes);
        paths += size_bytes;
    }
    const char *directory = secure_getenv(OUTPUT_VARIABLE);
    struct session session;
    if (!was_launched && directory && *directory && spur_standalone_join(&session, directory))
        own_recording = attach(&session);
}

/* The last priority open to programs, so that their own destructors can emit. */
static __attribute__((destructor(101))) void finish(void)
{
    if (own_recording && !own_recording->ended)
        spur_standalone_leave(&own_recording->session);
}

/* Modules */

static bool share_gate(struct spur_gate *gate)
{
    size_t page_bytes = getpagesize();
    struct stat status;
    /* The program may have closed the descriptor, and may have another file there by now. */
    return (uintptr_t)gate % page_bytes == 0 && page_bytes <= sizeof *gate &&
           fstat(mailbox_fd, &status) == 0 && status.st_dev == mailbox_status.st_dev &&
           status.st_ino == mailbox_status.st_ino &&
           mmap(gate, page_bytes, PROT_READ, MAP_SHARED | MAP_FIXED, mailbox_fd, 0) != MAP_FAILED;
}

/* A gate that cannot be shared stays open, and its tracepoints always ask the library. */
static void prepare_gate(struct spur_gate *gate)
{
    if (gate->ready || (!was_launched && (mailbox_fd < 0 || share_gate(gate))))
        return;
    gate->ready = true;
    __atomic_store_n(&gate->open, true, __ATOMIC_RELEASE);
}

static int compare_states(const struct spur_site_state *a, const struct spur_site_state *b)
{
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : strcmp(a->rule, b->rule);
}

/* A header's rules come once for each source file, and in any order. Returns NULL for none. */
static char *join_rules(const char *name, const struct spur_site_state *states,
                        const struct spur_site_state *end)
{
    char *text = NULL;
    size_t size_bytes = 0;
    for (const struct spur_site_state *last = NULL, *next; name; last = next) {
        next = NULL;
        for (const struct spur_site_state *state = states; state != end; state++)
            if (strcmp(state->event_name, name) == 0 &&
                (!last || compare_states(state, last) > 0) &&
                (!next || compare_states(state, next) < 0))
                next = state;
        char *longer = next ? realloc(text, size_bytes + strlen(next->rule) + 2) : NULL;
        if (!longer)
            break;
        text = longer;
        if (last)
            text[size_bytes++] = '\n';
        size_bytes = stpcpy(text + size_bytes, next->rule) - text;
    }
    return text;
}

static uint32_t add_class(const struct class_description *class)
{
    char usual[USUAL_CLASS_BYTES];
    size_t size_bytes = spur_class_encode(class, NULL);
    char *data = size_bytes <= sizeof usual ? usual : spur_map_private(size_bytes);
    if (!data)
        return NO_CLASS;
    uint32_t id =
        spur_class_table_add(&spur_process.mailbox->classes, data, spur_class_encode(class, data));
    if (data != usual)
        munmap(data, size_bytes);
    return id;
}

static uint32_t register_site(struct spur_site *site, const char *state_rules)
{
    const struct spur_site_class *declaration = site->declaration;
    struct class_description class = {.name = declaration->name,
                                      .level = declaration->level,
                                      .role = declaration->role,
                                      .field_count = declaration->field_count,
                                      .state_rules = state_rules ? state_rules : ""};
    memcpy(class.fields, declaration->fields, class.field_count * sizeof *class.fields);
    struct log_names names;
    if (class.role == SPUR_ROLE_LOG) {
        struct log_texts texts;
        spur_log_find_texts(declaration, &texts);
        spur_log_describe(declaration->source, texts.arguments, &class, &names);
        site->text_arguments = texts.arguments;
        site->has_precision = texts.has_precision;
    }
    uint32_t index = add_class(&class);
    index = index == NO_CLASS ? INDEX_WITHOUT_CLASS : index;
    __atomic_store_n(&site->index, index, __ATOMIC_RELEASE);
    return index;
}

uint32_t spur_register_late_site(struct spur_site *site)
{
    int saved_errno = errno;
    uint32_t index = register_site(site, NULL);
    errno = saved_errno;
    return index;
}

/* So that the metadata has every event, and the recorder compiles all conditions at one go. */
static void tell_sessions(const struct spur_site *begin, const struct spur_site *end)
{
    member_refresh();
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        const struct attachment *attachment = spur_process.attachments[__builtin_ctz(left)];
        for (const struct spur_site *site = begin; site < end; site++)
            spur_plan_add_class(attachment, site->index);
        spur_session_ring_doorbell(&attachment->session);
    }
}

void spur_tracer_register(struct spur_gate *gate, struct spur_site *begin, struct spur_site *end,
                          const struct spur_site_state *states,
                          const struct spur_site_state *states_end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start);
    if (is_started && begin != end && !begin->index) {
        for (struct spur_site *site = begin; site < end; site++) {
            char *state_rules = join_rules(site->declaration->name, states, states_end);
            register_site(site, state_rules);
            free(state_rules);
        }
        tell_sessions(begin, end);
    }
    if (is_started)
        prepare_gate(gate);
    errno = saved_errno;
}
