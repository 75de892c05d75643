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
#include "tracer/linux/hooks.h"
#include "tracer/linux/missed.h"
#include "tracer/linux/naming.h"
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

static struct mailbox *map_mailbox(int fd)
{
    const size_t size_bytes = sizeof(struct mailbox);
    return spur_map_partly(fd, 0, size_bytes, size_bytes - CLASS_TABLE_HIDDEN_BYTES);
}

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
        mailbox = map_mailbox(mailbox_fd);
    spur_lock_try(mailbox_fd, MAILBOX_LOCK_PROGRAM, F_RDLCK);
    if (!mailbox) {
        spur_close(mailbox_fd);
        mailbox_fd = -1;
    }
    return mailbox;
}

static struct mailbox *make_mailbox(void)
{
    struct mailbox *mailbox = map_shared_mailbox();
    if (!mailbox && !(mailbox = map_mailbox(-1)))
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
    was_launched |= attachment != NULL;
    return attachment;
}

/* Returns 0 or an errno. */
static int join_named_session(const char *name, size_t size_bytes)
{
    char path[SESSION_PATH_BYTES + 1] = "";
    struct session session;
    memcpy(path, name, size_bytes < SESSION_PATH_BYTES ? size_bytes : SESSION_PATH_BYTES);
    return !is_started ? ENOMEM : spur_session_join(&session, path) && attach(&session) ? 0 : errno;
}

/* The last session is that of the nearest recorder, which is the one that can be told. */
static void join_named_sessions(const char *paths)
{
    bool is_joined = false;
    int cause = 0;
    for (; paths && *paths; paths += *paths == ':') {
        if (cause && cause != ENOENT && cause != ESRCH)
            spur_report("an outer recording cannot be joined: %s", strerror(cause));
        size_t size_bytes = strcspn(paths, ":");
        is_joined = !(cause = join_named_session(paths, size_bytes));
        paths += size_bytes;
    }
    struct missed_program program;
    if (!is_joined && spur_missed_tell(cause, &program))
        spur_report("%s is not recorded: %s", program.name, spur_missed_explain(&program));
}

static void start(void)
{
    struct mailbox *mailbox = make_mailbox();
    is_started = mailbox && spur_member_start(mailbox);
    if (is_started)
        spur_naming_start();
    join_named_sessions(secure_getenv(SESSION_VARIABLE));
    const char *directory = secure_getenv(OUTPUT_VARIABLE);
    struct session session;
    if (!was_launched && directory && *directory && spur_standalone_join(&session, directory) &&
        !(own_recording = attach(&session)))
        spur_report("cannot start the tracer: %s; not recording", strerror(errno));
}

static void finish(void)
{
    spur_naming_finish();
    if (own_recording && !own_recording->ended)
        spur_standalone_leave(&own_recording->session);
}

/* A destructor of priority 100, after all that are open to programs, so that theirs can emit. */
static void (*destructor)(void) __attribute__((used, section(".fini_array.00100"))) = finish;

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

static uint32_t give_class(struct spur_site *site, const struct class_description *class)
{
    uint32_t index = add_class(class);
    index = index == NO_CLASS ? INDEX_WITHOUT_CLASS : index;
    __atomic_store_n(&site->index, index, __ATOMIC_RELEASE);
    return index;
}

static uint16_t find_string_inserts(const struct spur_site_class *declaration)
{
    uint16_t strings = 0;
    for (size_t i = 0, insert = 0; i < declaration->field_count && insert < SPUR_MOST_FIELDS; i++)
        if (field_has_insert(&declaration->fields[i]))
            strings |= (declaration->fields[i].shape == SPUR_SHAPE_STRING) << insert++;
    return strings;
}

static uint32_t register_site(struct spur_site *site, const char *state_rules)
{
    const struct spur_site_class *declaration = site->declaration;
    struct class_description class = {.name = declaration->name,
                                      .level = declaration->level % SITE_SHADE,
                                      .shade = declaration->level / SITE_SHADE,
                                      .role = declaration->role,
                                      .field_count = declaration->field_count,
                                      .has_span_id = role_is_span(declaration->role),
                                      .state_rules = state_rules ? state_rules : ""};
    struct spur_site_field fields[SPUR_MOST_FIELDS];
    class.fields = (struct spur_site_field *)declaration->fields;
    struct log_names names;
    if (class.role == SPUR_ROLE_LOG) {
        struct log_texts texts;
        class.fields = memcpy(fields, declaration->fields, class.field_count * sizeof *fields);
        spur_log_find_texts(declaration, &texts);
        spur_log_describe(declaration->source, texts.arguments, &class, &names);
        site->text_arguments = texts.arguments;
        site->has_precision = texts.has_precision || texts.arguments != texts.pointers;
    } else {
        site->text_arguments = find_string_inserts(declaration);
    }
    return give_class(site, &class);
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

bool spur_register_sites(struct spur_site *begin, struct spur_site *end,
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
    errno = saved_errno;
    return is_started;
}

bool spur_hooks_register(struct spur_site *site, const struct class_description *class)
{
    int saved_errno = errno;
    if (spur_register_sites(NULL, NULL, NULL, NULL))
        give_class(site, class);
    errno = saved_errno;
    return is_started;
}

void spur_tracer_register(struct spur_gate *gate, struct spur_site *begin, struct spur_site *end,
                          const struct spur_site_state *states,
                          const struct spur_site_state *states_end)
{
    int saved_errno = errno;
    if (spur_register_sites(begin, end, states, states_end))
        prepare_gate(gate);
    errno = saved_errno;
}
