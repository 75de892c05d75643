#include "events.h"

#include <structmember.h>

static PyObject *layout_item(PyObject *self, enum layout_item item)
{
    return PyTuple_GetItem(((struct event *)self)->layout, item);
}

static PyObject *get_shared(PyObject *self, void *item)
{
    return Py_XNewRef(layout_item(self, (enum layout_item)(uintptr_t)item));
}

static PyObject *get_number(PyObject *self, void *offset)
{
    int64_t number = *(int64_t *)((char *)self + (uintptr_t)offset);
    return number == INT64_MIN ? Py_NewRef(Py_None) : PyLong_FromLongLong(number);
}

static PyObject *get_dictionary(PyObject *self, void *item)
{
    PyObject *index = layout_item(self, (enum layout_item)(uintptr_t)item), *name, *position;
    PyObject *values = PyDict_New();
    for (Py_ssize_t at = 0;
         values && index != Py_None && PyDict_Next(index, &at, &name, &position);)
        if (PyDict_SetItem(values, name,
                           ((struct event *)self)->values[PyLong_AsSize_t(position)]) < 0)
            Py_CLEAR(values);
    return values;
}

static PyObject *get_scope(PyObject *self, PyObject *number)
{
    long scope = PyLong_AsLong(number);
    if (scope < 0 || scope > SPUR_SCOPE_PAYLOAD)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "there is no such scope");
    return layout_item(self, LAYOUT_SCOPES + scope) == Py_None
               ? Py_NewRef(Py_None)
               : get_dictionary(self, (void *)(uintptr_t)(LAYOUT_SCOPES + scope));
}

/* NULL if it has none, perhaps with an exception. */
static PyObject *find(PyObject *self, PyObject *name)
{
    PyObject *position = PyDict_GetItemWithError(layout_item(self, LAYOUT_INDEX), name);
    return position ? ((struct event *)self)->values[PyLong_AsSize_t(position)] : NULL;
}

static PyObject *subscript(PyObject *self, PyObject *name)
{
    PyObject *value = find(self, name);
    if (!value && !PyErr_Occurred())
        PyErr_SetObject(PyExc_KeyError, name);
    return Py_XNewRef(value);
}

static int contains(PyObject *self, PyObject *name)
{
    return PyDict_Contains(layout_item(self, LAYOUT_INDEX), name);
}

static PyObject *get(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    if (count < 1 || count > 2)
        return PyErr_Format(PyExc_TypeError, "get() takes a name, and perhaps a default");
    PyObject *value = find(self, arguments[0]);
    return Py_XNewRef(value || PyErr_Occurred() ? value : count == 2 ? arguments[1] : Py_None);
}

static PyObject *show(PyObject *self)
{
    PyObject *time = get_number(self, (void *)offsetof(struct event, time_ns));
    PyObject *fields = time ? get_dictionary(self, (void *)LAYOUT_FIELDS) : NULL;
    PyObject *text = fields ? PyUnicode_FromFormat("<Event %R at %R: %R>",
                                                   layout_item(self, LAYOUT_NAME), time, fields)
                            : NULL;
    Py_XDECREF(time);
    Py_XDECREF(fields);
    return text;
}

static void free_event(PyObject *self)
{
    struct event *event = (struct event *)self;
    PyTypeObject *type = Py_TYPE(self);
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_XDECREF(event->values[i]);
    Py_XDECREF(event->layout);
    Py_XDECREF(event->stream);
    Py_XDECREF(event->duration);
    Py_XDECREF(event->message);
    PyObject_Free(self);
    Py_DECREF(type);
}

#define NUMBER(member) get_number, NULL, .closure = (void *)offsetof(struct event, member)

static PyGetSetDef attributes[] = {
    {"name", get_shared, NULL, "Its name.", (void *)LAYOUT_NAME},
    {"level", get_shared, NULL, "Syslog's severity, 0 to 7, or None.", (void *)LAYOUT_LEVEL},
    {"trace", get_shared, NULL, "The name of its trace.", (void *)LAYOUT_TRACE},
    {"fields", get_dictionary, NULL, "Its fields, in a new dictionary.", (void *)LAYOUT_FIELDS},
    {"context", get_dictionary, NULL, "Its contexts, likewise.", (void *)LAYOUT_CONTEXT},
    {"time", NUMBER(time_ns), .doc = "Nanoseconds from the clock's origin, or None."},
    {"process", NUMBER(owners[SPUR_OWNER_PROCESS]), .doc = "The number of its process, or None."},
    {"thread", NUMBER(owners[SPUR_OWNER_THREAD]), .doc = "The number of its thread, or None."},
    {"cpu", NUMBER(owners[SPUR_OWNER_CPU]), .doc = "The number of its CPU, or None."},
    {0},
};

static PyMemberDef members[] = {
    {"stream", T_OBJECT, offsetof(struct event, stream), READONLY, "The name of its stream."},
    {"duration", T_OBJECT, offsetof(struct event, duration), READONLY,
     "A span's nanoseconds; else None."},
    {"message", T_OBJECT, offsetof(struct event, message), READONLY, "A log's text; else None."},
    {"_ticks", T_ULONGLONG, offsetof(struct event, ticks), READONLY, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"get", (PyCFunction)(void (*)(void))get, METH_FASTCALL,
     "get($self, name, default=None, /)\n--\n\nAs event[name], or the default if it has none."},
    {"_scope", get_scope, METH_O, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "An event. event[name] is a field or, failing that, a context."},
    {Py_tp_dealloc, free_event},
    {Py_tp_repr, show},
    {Py_tp_getset, attributes},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {Py_mp_subscript, subscript},
    {Py_sq_contains, contains},
    {0},
};

PyType_Spec event_spec = {"spurtrace.Event", sizeof(struct event), sizeof(PyObject *),
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
