/* Calls into libspur: the lock of the interpreter, Ctrl-C, warnings and errors. */
#ifndef SPURTRACE_CALLS_H
#define SPURTRACE_CALLS_H

#include <Python.h>
#include <spur/arrow.h>
#include <stdbool.h>

/* What one pass over a trace has had to say. Zero it first. */
struct hearing {
    PyObject *losses; /* a list that gets each loss in place of a warning; or NULL */
    size_t loss_count, damage_count, warning_count;
    uint64_t lost_events;
};

/* A call by a thread that is not Python's, such as one on which pyarrow reads for DuckDB. Python
 * tells it of no signal, and kills it if it asks for the lock during the exit, which pyarrow then
 * awaits forever. */
struct visit {
    PyGILState_STATE lock;
    unsigned exit_count, interrupt_count;
};

/* It changes when Python starts to exit, which ends the streams that began earlier. */
unsigned calls_exit_count(void);

/* Takes the interpreter's lock, unless that count is out of date. */
bool visit_begin(struct visit *visit, unsigned exit_count);

void visit_end(struct visit *visit);

/* The library's callbacks come on the calling thread, and find this there. */
struct call {
    struct hearing *hearing;
    PyThreadState *released; /* while other threads may run */
    int64_t check_ns;        /* when to look for signals next */
    bool has_raised;
    PyObject *warnings; /* a list, or NULL */
    struct call *outer;
    const struct visit *visit; /* NULL on Python's own threads */
};

/* They keep the classes of spurtrace._errors. False with an exception, as all here. */
bool calls_prepare(void);

/* Both need the lock. It is let go at once if the call `is_long`, and else if it turns out so. */
void call_begin(struct call *call, struct hearing *hearing, bool is_long);

/* A call that fails says the same in its error, and so need not warn. */
bool call_end(struct call *call, bool warns);

/* Warns of the sum of the losses. */
bool hearing_end(struct hearing *hearing);

/* Returns NULL. */
PyObject *raise_error(const struct spur_error *error);

PyObject *text_of(const char *text, size_t size);

/* What a spurtrace._query.Query asks for. */
struct request {
    const char **paths;
    size_t path_count;
    struct spur_reader_options options;
    PyObject *kept; /* all that those point into */
};

/* Release `kept` afterwards, even if it fails. */
bool request_read(struct request *request, PyObject *query);

/* For a sequence of bytes or None. The result lasts as the request does. */
const char **request_texts(struct request *request, PyObject *sequence, size_t *count);

extern PyType_Spec event_spec, reader_spec, table_spec;
extern PyObject *event_type, *table_type;

PyObject *tables_read(PyObject *module, PyObject *query);

#endif
