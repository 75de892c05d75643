#include "calls.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    MOST_WARNINGS = 20,
    CHECK_PAUSE_NS = 50000000,
};

static PyObject *errors;
static _Thread_local struct call *present;
static atomic_uint exit_count, interrupt_count;
static atomic_int visitor_count;
static PyObject *signal_module;

/* Ctrl-C. Our handler is there only during visits, and the interpreter's lock guards all this. */

static struct sigaction usual;
static size_t listener_count;
static bool is_listening;

static void on_interrupt(int number, siginfo_t *information, void *context)
{
    interrupt_count++;
    if (usual.sa_flags & SA_SIGINFO)
        usual.sa_sigaction(number, information, context);
    else
        usual.sa_handler(number);
}

/* A program with a handler of its own may want its work to go on. */
static bool raises_at_interrupt(void)
{
    PyObject *current = PyObject_CallMethod(signal_module, "getsignal", "i", SIGINT);
    PyObject *raising =
        current ? PyObject_GetAttrString(signal_module, "default_int_handler") : NULL;
    bool raises = raising && current == raising;
    Py_XDECREF(current);
    Py_XDECREF(raising);
    PyErr_Clear();
    return raises;
}

static void start_listening(void)
{
    listener_count++;
    if (!raises_at_interrupt() || is_listening || sigaction(SIGINT, NULL, &usual) < 0 ||
        usual.sa_handler == SIG_DFL || usual.sa_handler == SIG_IGN)
        return;
    struct sigaction own = usual;
    own.sa_sigaction = on_interrupt;
    own.sa_flags |= SA_SIGINFO;
    is_listening = sigaction(SIGINT, &own, NULL) == 0;
}

/* Another handler that came meanwhile may call ours, which then must never be put before it. */
static void stop_listening(void)
{
    struct sigaction current;
    if (--listener_count || !is_listening || sigaction(SIGINT, NULL, &current) < 0)
        return;
    if (current.sa_sigaction == on_interrupt || current.sa_handler == usual.sa_handler)
        is_listening = sigaction(SIGINT, &usual, NULL) < 0;
}

/* Visits */

unsigned calls_exit_count(void)
{
    return exit_count;
}

bool visit_begin(struct visit *visit, unsigned known_exit_count)
{
    visitor_count++;
    if (known_exit_count != exit_count) {
        visitor_count--;
        return false;
    }
    *visit = (struct visit){PyGILState_Ensure(), known_exit_count, interrupt_count};
    start_listening();
    return true;
}

static bool visit_should_stop(const struct visit *visit)
{
    return visit->exit_count != exit_count || visit->interrupt_count != interrupt_count;
}

void visit_end(struct visit *visit)
{
    stop_listening();
    PyGILState_Release(visit->lock);
    visitor_count--;
}

static PyObject *end_visits(PyObject *self, PyObject *nothing)
{
    (void)self, (void)nothing;
    exit_count++;
    PyThreadState *released = PyEval_SaveThread();
    while (visitor_count > 0)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    PyEval_RestoreThread(released);
    Py_RETURN_NONE;
}

static void forget_visitors(void)
{
    visitor_count = 0;
}

static bool prepare_visits(void)
{
    static PyMethodDef ending = {"end_visits", end_visits, METH_NOARGS, NULL};
    if (pthread_atfork(NULL, NULL, forget_visitors) != 0)
        return PyErr_NoMemory();
    PyObject *exits =
        (signal_module = PyImport_ImportModule("signal")) ? PyImport_ImportModule("atexit") : NULL;
    PyObject *result =
        exits ? PyObject_CallMethod(exits, "register", "N", PyCFunction_New(&ending, NULL)) : NULL;
    Py_XDECREF(exits);
    Py_XDECREF(result);
    return result;
}

/* Calls */

bool calls_prepare(void)
{
    return (errors = PyImport_ImportModule("spurtrace._errors")) && prepare_visits();
}

PyObject *text_of(const char *text, size_t size)
{
    return PyUnicode_DecodeUTF8(size ? text : "", (Py_ssize_t)size, "replace");
}

PyObject *raise_error(const struct spur_error *error)
{
    PyObject *type =
        error->code == SPUR_ENOMEM
            ? Py_NewRef(PyExc_MemoryError)
            : PyObject_GetAttrString(errors, error->code == SPUR_EUSAGE ? "UsageError" : "Error");
    if (type)
        PyErr_Format(type, "%s", error->message);
    Py_XDECREF(type);
    return NULL;
}

/* Takes the name of a category and a message. */
static bool warn(PyObject *warning)
{
    PyObject *result = warning ? PyObject_CallMethod(errors, "warn", "O", warning) : NULL;
    Py_XDECREF(result);
    return result;
}

static PyObject *time_or_none(int64_t time_ns)
{
    return time_ns == SPUR_NO_TIME ? Py_NewRef(Py_None) : PyLong_FromLongLong(time_ns);
}

static bool list_loss(PyObject *losses, const struct spur_notice *notice)
{
    PyObject *loss =
        Py_BuildValue("NKNN", PyBool_FromLong(notice->kind == SPUR_NOTICE_LOST_PACKETS),
                      (unsigned long long)notice->count, time_or_none(notice->begin_ns),
                      time_or_none(notice->end_ns));
    bool is_listed = loss && PyList_Append(losses, loss) == 0;
    Py_XDECREF(loss);
    return is_listed;
}

static bool hold_warning(struct call *call, const struct spur_notice *notice)
{
    bool is_loss = notice->kind >= SPUR_NOTICE_LOST_EVENTS;
    const char *unit = notice->kind == SPUR_NOTICE_LOST_PACKETS ? "packet" : "event";
    PyObject *text =
        is_loss && notice->count
            ? PyUnicode_FromFormat("lost %llu %s%s: %s", (unsigned long long)notice->count, unit,
                                   notice->count > 1 ? "s" : "", notice->message)
            : text_of(notice->message, strlen(notice->message));
    PyObject *warning = Py_BuildValue("sN",
                                      is_loss                             ? "LossWarning"
                                      : notice->kind == SPUR_NOTICE_ERROR ? "DamageWarning"
                                                                          : "TraceWarning",
                                      text);
    bool is_held = warning && (call->warnings || (call->warnings = PyList_New(0))) &&
                   PyList_Append(call->warnings, warning) == 0;
    Py_XDECREF(warning);
    return is_held;
}

static void on_notice(const struct spur_notice *notice, void *user)
{
    (void)user;
    struct call *call = present;
    struct hearing *hearing = call->hearing;
    bool is_damage = notice->kind == SPUR_NOTICE_ERROR,
         is_loss = notice->kind >= SPUR_NOTICE_LOST_EVENTS, is_listed = is_loss && hearing->losses;
    hearing->lost_events += notice->kind == SPUR_NOTICE_LOST_EVENTS ? notice->count : 0;
    if (call->has_raised ||
        (!is_listed && (is_loss     ? hearing->loss_count++ > 0
                        : is_damage ? hearing->damage_count++ >= MOST_WARNINGS
                                    : hearing->warning_count++ >= MOST_WARNINGS)))
        return;
    if (call->released)
        PyEval_RestoreThread(call->released);
    call->has_raised =
        !(is_listed ? list_loss(hearing->losses, notice) : hold_warning(call, notice));
    if (call->released)
        call->released = PyEval_SaveThread();
}

bool hearing_end(struct hearing *hearing)
{
    struct hearing heard = *hearing;
    *hearing = (struct hearing){.losses = heard.losses};
    if (heard.loss_count < 2)
        return true;
    PyObject *warning =
        Py_BuildValue("sN", "LossWarning",
                      PyUnicode_FromFormat(
                          "there were %zu losses, of at least %llu events in all; Trace.losses() "
                          "lists them",
                          heard.loss_count, (unsigned long long)heard.lost_events));
    bool sound = warn(warning);
    Py_XDECREF(warning);
    return sound;
}

/* Taking the lock can mean a wait for another thread, so that is done seldom. */
static int should_stop(void *user)
{
    (void)user;
    struct call *call = present;
    if (call->visit)
        return call->has_raised || visit_should_stop(call->visit);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    if (call->has_raised || (call->released && now_ns < call->check_ns))
        return call->has_raised;
    call->check_ns = now_ns + CHECK_PAUSE_NS;
    if (call->released)
        PyEval_RestoreThread(call->released);
    call->has_raised = PyErr_CheckSignals() < 0;
    call->released = PyEval_SaveThread();
    return call->has_raised;
}

void call_begin(struct call *call, struct hearing *hearing, bool is_long)
{
    *call = (struct call){hearing, is_long ? PyEval_SaveThread() : NULL, .outer = present};
    present = call;
}

bool call_end(struct call *call, bool warns)
{
    present = call->outer;
    if (call->released)
        PyEval_RestoreThread(call->released);
    bool sound = !call->has_raised;
    for (Py_ssize_t i = 0; sound && warns && call->warnings && i < PyList_Size(call->warnings); i++)
        sound = warn(PyList_GetItem(call->warnings, i));
    Py_XDECREF(call->warnings);
    return sound;
}

/* Requests. Once one step has raised, the others do nothing. */

/* Takes the object over. */
static PyObject *keep(struct request *request, PyObject *object)
{
    bool is_kept = object && PyList_Append(request->kept, object) == 0;
    Py_XDECREF(object);
    return is_kept ? object : NULL;
}

static PyObject *member(struct request *request, PyObject *owner, const char *name)
{
    return PyErr_Occurred() ? NULL : keep(request, PyObject_GetAttrString(owner, name));
}

static void *take_room(struct request *request, size_t size)
{
    PyObject *room = keep(request, PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size + 1));
    return room ? memset(PyByteArray_AsString(room), 0, size) : NULL;
}

static const char *text_in(PyObject *bytes)
{
    char *text = NULL;
    return !bytes || bytes == Py_None || PyBytes_AsStringAndSize(bytes, &text, NULL) < 0 ? NULL
                                                                                         : text;
}

static uint64_t number_in(PyObject *number)
{
    return number ? PyLong_AsUnsignedLongLong(number) : 0;
}

static PyObject *tuple_in(struct request *request, PyObject *sequence, size_t *count)
{
    PyObject *tuple = sequence ? keep(request, PySequence_Tuple(sequence)) : NULL;
    *count = tuple ? (size_t)PyTuple_Size(tuple) : 0;
    return tuple;
}

const char **request_texts(struct request *request, PyObject *sequence, size_t *count)
{
    PyObject *tuple = tuple_in(request, sequence, count);
    const char **texts = tuple ? take_room(request, *count * sizeof *texts) : NULL;
    for (size_t i = 0; texts && i < *count; i++)
        if (!(texts[i] = PyErr_Occurred() ? NULL : text_in(PyTuple_GetItem(tuple, (Py_ssize_t)i))))
            return PyErr_Occurred() ? NULL
                                    : (void *)PyErr_Format(PyExc_TypeError, "None is no text");
    return texts;
}

static void read_keys(struct request *request, PyObject *sequence, const char **keys)
{
    size_t count;
    const char **texts = request_texts(request, sequence, &count);
    if (texts && count > SPUR_MOST_KEYS)
        raise_error(&(struct spur_error){SPUR_EUSAGE, "a pair can have at most 4 keys"});
    else if (texts)
        memcpy(keys, texts, count * sizeof *keys);
}

static void read_pairs(struct request *request, PyObject *sequence)
{
    PyObject *tuple = tuple_in(request, sequence, &request->options.pair_count);
    size_t count = request->options.pair_count;
    struct spur_pair *pairs = tuple ? take_room(request, count * sizeof *pairs) : NULL;
    request->options.pairs = pairs;
    for (size_t i = 0; pairs && i < count; i++) {
        PyObject *pair = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        pairs[i].begin = text_in(member(request, pair, "begin"));
        pairs[i].end = text_in(member(request, pair, "end"));
        pairs[i].fan_out = number_in(member(request, pair, "fan_out"));
        read_keys(request, member(request, pair, "keys"), pairs[i].keys);
        read_keys(request, member(request, pair, "end_keys"), pairs[i].end_keys);
    }
}

static void read_shifts(struct request *request, PyObject *sequence)
{
    size_t count;
    PyObject *tuple = tuple_in(request, sequence, &count);
    int64_t *shifts_ns = tuple ? take_room(request, request->path_count * sizeof *shifts_ns) : NULL;
    request->options.shifts_ns = shifts_ns;
    for (size_t i = 0; shifts_ns && i < count && i < request->path_count && !PyErr_Occurred(); i++)
        shifts_ns[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, (Py_ssize_t)i));
}

bool request_read(struct request *request, PyObject *query)
{
    *request = (struct request){
        .options = {sizeof request->options, on_notice, .should_stop = should_stop},
        .kept = PyList_New(0)};
    struct spur_reader_options *options = &request->options;
    request->paths = request_texts(request, member(request, query, "paths"), &request->path_count);
    options->names = request_texts(request, member(request, query, "names"), &options->name_count);
    read_shifts(request, member(request, query, "shifts_ns"));
    read_pairs(request, member(request, query, "pairs"));
#define TEXT(name) options->name = text_in(member(request, query, #name))
#define NUMBER(name) options->name = number_in(member(request, query, #name))
    TEXT(metadata_path), TEXT(key_path), TEXT(begin), TEXT(end), TEXT(where), TEXT(format),
        TEXT(rules);
    NUMBER(threads), NUMBER(fix_clocks), NUMBER(keep_damaged), NUMBER(flags), NUMBER(limit);
    NUMBER(shard_index), NUMBER(shard_count);
    return !PyErr_Occurred();
}
