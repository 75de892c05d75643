/* spurtrace.Table, which gives the library's Arrow streams. */
#include <errno.h>

#include "calls.h"

#define STREAM_CAPSULE "arrow_array_stream"
#define SCHEMA_CAPSULE "arrow_schema"

struct table {
    PyObject base;
    struct spur_table *table;
};

/* It holds no Python object, so any thread may release it at any time. */
struct wrapped_stream {
    struct ArrowArrayStream inner;
    struct hearing hearing;
    unsigned exit_count;
    char raised[1024];
};

/* The consumer can only be given an error's text. Ctrl-C is raised again once it has returned. */
static void take_exception(struct wrapped_stream *wrapped)
{
    PyObject *type, *value, *traceback;
    bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Repr(value) : NULL;
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    snprintf(wrapped->raised, sizeof wrapped->raised, "%s", message ? message : "stopped");
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    PyErr_Clear();
    if (is_interrupt)
        PyErr_SetInterrupt();
}

/* It needs the interpreter's lock. */
static int read_array(struct wrapped_stream *wrapped, const struct visit *visit,
                      struct ArrowArray *out)
{
    struct call call;
    call_begin(&call, &wrapped->hearing, true);
    call.visit = visit;
    int code = wrapped->inner.get_next(&wrapped->inner, out);
    if (!call_end(&call, !code) || PyErr_CheckSignals() < 0 ||
        (!code && !out->release && !hearing_end(&wrapped->hearing))) {
        take_exception(wrapped);
        if (!code && out->release)
            out->release(out);
        code = ECANCELED;
    }
    return code;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct wrapped_stream *wrapped = stream->private_data;
    struct visit visit;
    int code = ECANCELED;
    if (*wrapped->raised)
        return code;
    if (Py_IsInitialized() && PyGILState_GetThisThreadState()) {
        PyGILState_STATE lock = PyGILState_Ensure();
        code = read_array(wrapped, NULL, out);
        PyGILState_Release(lock);
    } else if (Py_IsInitialized() && visit_begin(&visit, wrapped->exit_count)) {
        code = read_array(wrapped, &visit, out);
        visit_end(&visit);
    } else {
        snprintf(wrapped->raised, sizeof wrapped->raised, "Python is exiting");
    }
    return code;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    struct wrapped_stream *wrapped = stream->private_data;
    return wrapped->inner.get_schema(&wrapped->inner, out);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    struct wrapped_stream *wrapped = stream->private_data;
    return *wrapped->raised ? wrapped->raised : wrapped->inner.get_last_error(&wrapped->inner);
}

static void release(struct ArrowArrayStream *stream)
{
    struct wrapped_stream *wrapped = stream->private_data;
    wrapped->inner.release(&wrapped->inner);
    free(wrapped);
    stream->release = NULL;
}

static void free_stream(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

static PyObject *give_stream(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *wish, *capsule = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O",
                                     (char *[]){"requested_schema", NULL}, &wish))
        return NULL;
    struct ArrowArrayStream *stream = calloc(1, sizeof *stream);
    struct wrapped_stream *wrapped = calloc(1, sizeof *wrapped);
    if (stream && wrapped && (capsule = PyCapsule_New(stream, STREAM_CAPSULE, free_stream)) &&
        spur_table_stream(((struct table *)self)->table, &wrapped->inner, NULL) == 0) {
        wrapped->exit_count = calls_exit_count();
        *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, wrapped};
        return capsule;
    }
    if (!capsule)
        free(stream);
    Py_XDECREF(capsule);
    free(wrapped);
    return PyErr_NoMemory();
}

static bool read_schema(PyObject *self, struct ArrowSchema *schema)
{
    struct ArrowArrayStream stream;
    bool is_open = spur_table_stream(((struct table *)self)->table, &stream, NULL) == 0,
         is_read = is_open && stream.get_schema(&stream, schema) == 0;
    if (is_open)
        stream.release(&stream);
    if (!is_read)
        PyErr_NoMemory();
    return is_read;
}

static void free_schema(PyObject *capsule)
{
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (schema->release)
        schema->release(schema);
    free(schema);
}

static PyObject *give_schema(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    struct ArrowSchema *schema = calloc(1, sizeof *schema);
    PyObject *capsule =
        schema ? PyCapsule_New(schema, SCHEMA_CAPSULE, free_schema) : PyErr_NoMemory();
    if (!capsule)
        free(schema);
    else if (!read_schema(self, schema))
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *list_columns(PyObject *self, void *nothing)
{
    (void)nothing;
    struct ArrowSchema schema;
    if (!read_schema(self, &schema))
        return NULL;
    PyObject *names = PyList_New((Py_ssize_t)schema.n_children);
    for (Py_ssize_t i = 0; names && i < schema.n_children; i++) {
        PyObject *name = PyUnicode_FromString(schema.children[i]->name);
        if (!name || PyList_SetItem(names, i, name) < 0)
            Py_CLEAR(names);
    }
    schema.release(&schema);
    return names;
}

static PyObject *show(PyObject *self)
{
    PyObject *names = list_columns(self, NULL);
    PyObject *text = names ? PyUnicode_FromFormat("<spurtrace.Table of %R>", names) : NULL;
    Py_XDECREF(names);
    return text;
}

/* Takes the table over. */
static PyObject *wrap(struct spur_table *table)
{
    PyObject *self = PyType_GenericAlloc((PyTypeObject *)table_type, 0);
    if (self)
        ((struct table *)self)->table = table;
    else
        spur_table_close(table);
    return self;
}

static PyObject *open_table(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)type, (void)keywords;
    PyObject *query, *name, *columns, *self = NULL;
    unsigned kind;
    if (!PyArg_ParseTuple(arguments, "OIOO", &query, &kind, &name, &columns))
        return NULL;
    struct request request;
    struct spur_table_options options = {.size = sizeof options, .kind = kind};
    if (request_read(&request, query) &&
        (options.columns = request_texts(&request, columns, &options.column_count)) &&
        (name == Py_None || PyBytes_AsStringAndSize(name, (char **)&options.name, NULL) == 0)) {
        struct spur_error error;
        struct hearing hearing = {0};
        struct call call;
        call_begin(&call, &hearing, true);
        struct spur_table *table =
            spur_table_open(request.paths, request.path_count, &request.options, &options, &error);
        if (call_end(&call, table) && hearing_end(&hearing))
            self = table ? wrap(table) : raise_error(&error);
        else
            spur_table_close(table);
    }
    Py_XDECREF(request.kept);
    return self;
}

struct gathering {
    struct call call;
    PyObject *tables; /* NULL after a failure */
};

static void take_table(const char *name, struct spur_table *table, void *user)
{
    struct gathering *gathering = user;
    if (gathering->call.has_raised) {
        spur_table_close(table);
        return;
    }
    if (gathering->call.released)
        PyEval_RestoreThread(gathering->call.released);
    gathering->call.released = NULL;
    PyObject *wrapped = wrap(table), *key = wrapped ? text_of(name, strlen(name)) : NULL;
    gathering->call.has_raised = !key || PyDict_SetItem(gathering->tables, key, wrapped) < 0;
    Py_XDECREF(key);
    Py_XDECREF(wrapped);
}

PyObject *tables_read(PyObject *module, PyObject *query)
{
    (void)module;
    struct request request;
    struct gathering gathering = {0};
    if (request_read(&request, query) && (gathering.tables = PyDict_New())) {
        struct spur_error error;
        struct hearing hearing = {0};
        request.options.user = &gathering;
        call_begin(&gathering.call, &hearing, true);
        int code = spur_table_read_all(request.paths, request.path_count, &request.options,
                                       take_table, &error);
        if (!call_end(&gathering.call, !code) || !hearing_end(&hearing) ||
            (code && !raise_error(&error)))
            Py_CLEAR(gathering.tables);
    }
    Py_XDECREF(request.kept);
    return gathering.tables;
}

static void free_table(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    spur_table_close(((struct table *)self)->table);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"__arrow_c_stream__", (PyCFunction)(void (*)(void))give_stream, METH_VARARGS | METH_KEYWORDS,
     "Starts a stream of all rows, as Arrow's PyCapsule interface asks."},
    {"__arrow_c_schema__", give_schema, METH_NOARGS, "Gives the columns and their types."},
    {0},
};

static PyGetSetDef attributes[] = {
    {"columns", list_columns, NULL, "The names of the columns.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Rows in order of time, for pyarrow, Polars, pandas or DuckDB.\n\n"
                "Each use reads them afresh, a few batches at a time."},
    {Py_tp_new, open_table},
    {Py_tp_dealloc, free_table},
    {Py_tp_repr, show},
    {Py_tp_methods, methods},
    {Py_tp_getset, attributes},
    {0},
};

PyType_Spec table_spec = {"spurtrace.Table", sizeof(struct table), 0, Py_TPFLAGS_DEFAULT, slots};
