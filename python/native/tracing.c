/* The module spurtrace._tracing. */
#include "sites.h"

struct span {
    PyVarObject base;
    const struct site *site;
    struct spur_span begun;
    bool is_open;
    PyObject *values[];
};

static PyObject *span_type, *value_keyword, *asyncio_name;

/* Spans */

/* Each task of asyncio is a substream, in which its spans nest. False with an exception. */
static bool find_task(uint64_t *number)
{
    static PyObject *get_loop, *get_task;
    *number = 0;
    if (!get_task) {
        PyObject *asyncio = PyDict_GetItem(PyImport_GetModuleDict(), asyncio_name);
        /* It lacks these while it is being imported, and no loop runs then. */
        if (asyncio &&
            (get_loop || (get_loop = PyObject_GetAttrString(asyncio, "_get_running_loop"))))
            get_task = PyObject_GetAttrString(asyncio, "current_task");
        if (!get_task)
            return PyErr_Clear(), true;
    }
    PyObject *loop = PyObject_CallNoArgs(get_loop);
    PyObject *task = loop && loop != Py_None ? PyObject_CallFunctionObjArgs(get_task, loop, NULL)
                                             : Py_XNewRef(loop);
    /* A later task may get the same address, but only on this loop does that pass for the same. */
    if (task && task != Py_None)
        *number = ((uintptr_t)task ^ (uint64_t)(uintptr_t)loop << 20) << 11 >> 11;
    Py_XDECREF(loop);
    Py_XDECREF(task);
    return task;
}

static PyObject *enter(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    struct span *span = (struct span *)self;
    if (span->is_open)
        return PyErr_Format(PyExc_RuntimeError,
                            "the span is open already; call span() for each use");
    if (spur_dynamic_is_on(span->site->event)) {
        struct packing packing;
        uint64_t task;
        bool sound = site_pack(span->site, span->values, &packing) && find_task(&task);
        if (sound)
            span->begun = spur_dynamic_begin(span->site->event, task, packing.values);
        packing_release(&packing);
        if (!sound)
            return NULL;
    }
    span->is_open = true;
    return Py_NewRef(self);
}

static PyObject *leave(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    (void)arguments, (void)count;
    spur_dynamic_end(&((struct span *)self)->begun);
    ((struct span *)self)->is_open = false;
    Py_RETURN_NONE;
}

static PyObject *new_span(const struct site *site, PyObject *const *values)
{
    struct span *span = site ? (struct span *)PyType_GenericAlloc((PyTypeObject *)span_type,
                                                                  (Py_ssize_t)site->count)
                             : NULL;
    if (!span)
        return NULL;
    span->site = site;
    for (size_t i = 0; i < site->count; i++)
        span->values[i] = Py_NewRef(values[i]);
    return (PyObject *)span;
}

static PyObject *copy(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    return new_span(((struct span *)self)->site, ((struct span *)self)->values);
}

/* The span may be None. */
static PyObject *decorate(PyObject *function, PyObject *span)
{
    PyObject *module = PyImport_ImportModule("spurtrace._decorating");
    PyObject *wrapper =
        module ? PyObject_CallMethod(module, "decorate", "OO", function, span) : NULL;
    Py_XDECREF(module);
    return wrapper;
}

static PyObject *call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *function;
    return PyArg_ParseTupleAndKeywords(arguments, keywords, "O", (char *[]){"function", NULL},
                                       &function)
               ? decorate(function, self)
               : NULL;
}

static int traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_VISIT(((struct span *)self)->values[i]);
    return 0;
}

static void free_span(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_XDECREF(((struct span *)self)->values[i]);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

/* Functions */

static const struct site *find_site(enum site_kind kind, PyObject *const *arguments,
                                    Py_ssize_t count, PyObject *keywords)
{
    if (count < 1 || count > 2)
        return (void *)PyErr_Format(PyExc_TypeError,
                                    "it takes a name, perhaps a level, and fields as keywords");
    return site_find(kind, arguments[0], count == 2 ? arguments[1] : NULL, keywords,
                     arguments + count);
}

static PyObject *make_span(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                           PyObject *keywords)
{
    (void)module;
    if (count == 1 && !keywords && !PyUnicode_CheckExact(*arguments) &&
        PyCallable_Check(*arguments))
        return decorate(*arguments, Py_None);
    return new_span(find_site(SITE_SPAN, arguments, count, keywords), arguments + count);
}

static PyObject *emit(const struct site *site, PyObject *const *values)
{
    bool sound = site;
    if (site && spur_dynamic_is_on(site->event)) {
        struct packing packing;
        if ((sound = site_pack(site, values, &packing)))
            spur_dynamic_emit(site->event, packing.values);
        packing_release(&packing);
    }
    return sound ? Py_NewRef(Py_None) : NULL;
}

static PyObject *emit_event(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    (void)module;
    return emit(find_site(SITE_EVENT, arguments, count, keywords), arguments + count);
}

static PyObject *emit_counter(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "counter() takes a name and a number");
    return emit(site_find(SITE_COUNTER, arguments[0], NULL, value_keyword, arguments + 1),
                arguments + 1);
}

#define FUNCTION(name) (PyCFunction)(void (*)(void))(name)

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS, "Begins it."},
    {"__exit__", FUNCTION(leave), METH_FASTCALL, "Ends it."},
    {"_copy", copy, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "What span() gives: a context manager and a decorator."},
    {Py_tp_dealloc, free_span},
    {Py_tp_traverse, traverse},
    {Py_tp_call, call},
    {Py_tp_methods, methods},
    {0},
};

static PyMethodDef functions[] = {
    {"span", FUNCTION(make_span), METH_FASTCALL | METH_KEYWORDS,
     "span($module, name, level=6, /, **fields)\n--\n\n"
     "A span around a with block, or around each call of the function that it decorates.\n\n"
     "As a bare decorator it is named MODULE:FUNCTION."},
    {"event", FUNCTION(emit_event), METH_FASTCALL | METH_KEYWORDS,
     "event($module, name, level=6, /, **fields)\n--\n\n"
     "Records an event. A field is a bool, int, float, str or bytes. One that is None is left "
     "out,\n"
     "and any other becomes its str(), only if the event is recorded."},
    {"counter", FUNCTION(emit_counter), METH_FASTCALL,
     "counter($module, name, value, /)\n--\n\nRecords a number that timelines plot."},
    {0},
};

PyMODINIT_FUNC PyInit__tracing(void);

PyMODINIT_FUNC PyInit__tracing(void)
{
    static PyType_Spec spec = {
        "spurtrace.Span", sizeof(struct span), sizeof(PyObject *),
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_HAVE_GC, slots};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "spurtrace._tracing", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (!(span_type = PyType_FromSpec(&spec)) ||
                   !(value_keyword = Py_BuildValue("(s)", "value")) ||
                   !(asyncio_name = PyUnicode_InternFromString("asyncio")) ||
                   PyModule_AddObjectRef(module, "Span", span_type) < 0))
        Py_CLEAR(module);
    return module;
}
