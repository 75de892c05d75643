/* An iterator of events. */
#include "events.h"

enum {
    KINDS = SPUR_KIND_VARIANT + 1,
    RECENT_STREAMS = 16,
    RECENT_VALUES = 4, /* of one place */
};

/* Most values repeat, and these cannot change, so events share them. */
struct recent_value {
    PyObject *object;
    const struct spur_type *type;
    uint64_t bits;    /* of a number; the size of a text */
    const char *text; /* the object's own */
};

struct class_cache {
    PyObject *layout;
    size_t value_count;
    struct recent_value recent[][RECENT_VALUES];
};

struct reader {
    PyObject base;
    struct spur_reader *reader; /* NULL once it has ended */
    struct hearing hearing;
    bool is_busy, is_strict;
    const struct spur_event *held; /* it comes after the losses that are listed */
    /* By kind: None, or what makes an object of the plain one. Then that of an enumeration. */
    PyObject *makers[KINDS], *make_enumeration;
    struct class_cache **classes;
    size_t class_count;
    struct {
        const char *text;
        PyObject *object;
    } streams[RECENT_STREAMS];
};

/* Values. Each function returns a new reference, or NULL with an exception. */

static PyObject *convert(const struct reader *reader, const struct spur_value *value);

/* A name that repeats becomes NAME_2 and so on, as in tables. It takes the value over. */
static bool add_member(PyObject *members, const char *name, PyObject *value)
{
    PyObject *stem = value ? text_of(name, strlen(name)) : NULL, *key = Py_XNewRef(stem);
    for (int number = 2; key && PyDict_Contains(members, key); number++) {
        Py_DECREF(key);
        key = PyUnicode_FromFormat("%U_%d", stem, number);
    }
    if (key)
        PyUnicode_InternInPlace(&key);
    bool is_added = key && PyDict_SetItem(members, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(stem);
    Py_XDECREF(value);
    return is_added;
}

static PyObject *convert_items(const struct reader *reader, const struct spur_value *value)
{
    bool is_array = value->kind == SPUR_KIND_ARRAY;
    PyObject *items = is_array ? PyList_New(value->count) : PyDict_New();
    for (uint32_t i = 0; items && i < value->count; i++) {
        PyObject *item = convert(reader, &value->as.items[i]);
        if (is_array ? !item || PyList_SetItem(items, i, item) < 0
                     : !add_member(items, spur_value_name(value, i), item))
            Py_CLEAR(items);
    }
    return items;
}

static PyObject *convert_plain(const struct reader *reader, const struct spur_value *value)
{
    switch (value->kind) {
    case SPUR_KIND_UNSIGNED:
        return PyLong_FromUnsignedLongLong(value->as.u64);
    case SPUR_KIND_SIGNED:
        return PyLong_FromLongLong(value->as.i64);
    case SPUR_KIND_STRING:
        return text_of(value->as.text, value->count);
    case SPUR_KIND_FLOAT:
        return PyFloat_FromDouble(value->as.f64);
    case SPUR_KIND_BOOL:
        return PyBool_FromLong(value->as.u64 != 0);
    case SPUR_KIND_BLOB:
        return PyBytes_FromStringAndSize(value->as.text, value->count);
    case SPUR_KIND_WIDE_INTEGER:
        return PyObject_CallFunction(reader->makers[SPUR_KIND_WIDE_INTEGER], "y#", value->as.text,
                                     (Py_ssize_t)value->count);
    case SPUR_KIND_STRUCT:
    case SPUR_KIND_ARRAY:
        return convert_items(reader, value);
    default:
        return Py_NewRef(Py_None);
    }
}

static PyObject *list_labels(const struct spur_value *value)
{
    PyObject *labels = PyList_New(0);
    const char *text;
    for (size_t i = 0; labels && (text = spur_value_label(value, i)); i++) {
        PyObject *label = text_of(text, strlen(text));
        if (!label || PyList_Append(labels, label) < 0)
            Py_CLEAR(labels);
        Py_XDECREF(label);
    }
    return labels;
}

static PyObject *convert(const struct reader *reader, const struct spur_value *value)
{
    while (value->kind == SPUR_KIND_VARIANT)
        value = value->as.items;
    PyObject *plain = convert_plain(reader, value), *made;
    if (plain && spur_value_is_labelled(value))
        return PyObject_CallFunction(reader->make_enumeration, "NNi", plain, list_labels(value),
                                     value->kind == SPUR_KIND_SIGNED);
    if (!plain || value->kind >= KINDS || value->kind == SPUR_KIND_WIDE_INTEGER ||
        reader->makers[value->kind] == Py_None)
        return plain;
    made = PyObject_CallFunctionObjArgs(reader->makers[value->kind], plain, NULL);
    Py_DECREF(plain);
    return made;
}

static PyObject *convert_recent(const struct reader *reader, const struct spur_value *value,
                                struct recent_value *all)
{
    bool is_text = value->kind == SPUR_KIND_STRING;
    if (!is_text && value->kind != SPUR_KIND_UNSIGNED && value->kind != SPUR_KIND_SIGNED)
        return convert(reader, value);
    uint64_t bits = is_text ? value->count : value->as.u64;
    struct recent_value *recent = &all[bits % RECENT_VALUES];
    if (recent->type == value->type && recent->bits == bits &&
        (!is_text || !bits || memcmp(recent->text, value->as.text, bits) == 0))
        return Py_NewRef(recent->object);
    PyObject *object = convert(reader, value), *old = recent->object;
    Py_ssize_t size = (Py_ssize_t)bits;
    const char *text = object && is_text ? PyUnicode_AsUTF8AndSize(object, &size) : "";
    if (!text)
        Py_CLEAR(object);
    *recent = (struct recent_value){Py_XNewRef(object), object ? value->type : NULL, (uint64_t)size,
                                    text};
    Py_XDECREF(old);
    return object;
}

/* Classes */

static PyObject *index_members(const struct spur_value *scope, size_t first)
{
    PyObject *index = scope ? PyDict_New() : Py_NewRef(Py_None);
    for (size_t i = 0; scope && index && i < scope->count; i++)
        if (!add_member(index, spur_value_name(scope, i), PyLong_FromSize_t(first + i)))
            Py_CLEAR(index);
    return index;
}

static PyObject *make_layout(const struct spur_event *event)
{
    PyObject *scopes[SPUR_SCOPE_PAYLOAD + 1] = {0};
    PyObject *context = index_members(spur_event_context(event), 0);
    for (size_t scope = 0, first = 0; scope <= SPUR_SCOPE_PAYLOAD && !PyErr_Occurred(); scope++) {
        const struct spur_value *value = spur_event_scope(event, (enum spur_scope)scope);
        scopes[scope] = index_members(value, first);
        first += value ? value->count : 0;
    }
    PyObject *fields = scopes[SPUR_SCOPE_PAYLOAD], *index = fields ? PyDict_Copy(context) : NULL;
    if (index && fields != Py_None && PyDict_Update(index, fields) < 0)
        Py_CLEAR(index);
    const char *name = spur_event_name(event), *trace = spur_event_trace(event);
    int level = spur_event_level(event);
    return Py_BuildValue("NNNNNNNNN", index ? text_of(name, strlen(name)) : NULL,
                         level < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(level),
                         index ? text_of(trace, strlen(trace)) : NULL, index, context, scopes[0],
                         scopes[1], scopes[2], scopes[3]);
}

static void free_class(struct class_cache *class)
{
    for (size_t i = 0; class && i < class->value_count; i++)
        for (size_t j = 0; j < RECENT_VALUES; j++)
            Py_XDECREF(class->recent[i][j].object);
    if (class)
        Py_XDECREF(class->layout);
    free(class);
}

/* An event that could not be decoded has other values than its class. */
static struct class_cache *find_class(struct reader *reader, const struct spur_event *event,
                                      size_t value_count)
{
    size_t number = spur_event_class_number(event);
    if (number >= reader->class_count) {
        struct class_cache **classes = realloc(reader->classes, (2 * number + 1) * sizeof *classes);
        if (!classes)
            return (void *)PyErr_NoMemory();
        while (reader->class_count <= 2 * number)
            classes[reader->class_count++] = NULL;
        reader->classes = classes;
    }
    struct class_cache *class = reader->classes[number];
    if (number && class && class->value_count == value_count)
        return class;
    free_class(class);
    reader->classes[number] = NULL;
    if (!(class = calloc(1, sizeof *class + value_count * sizeof *class->recent)))
        return (void *)PyErr_NoMemory();
    class->value_count = value_count;
    if ((class->layout = make_layout(event)))
        return reader->classes[number] = class;
    free_class(class);
    return NULL;
}

/* Events */

static PyObject *name_stream(struct reader *reader, const char *text)
{
    size_t at = (uintptr_t)text * UINT64_C(0x9E3779B97F4A7C15) >> 60;
    _Static_assert(RECENT_STREAMS == 1 << 4, "the hash has four bits");
    if (reader->streams[at].text != text) {
        Py_XDECREF(reader->streams[at].object);
        reader->streams[at].object = text_of(text, strlen(text));
        reader->streams[at].text = reader->streams[at].object ? text : NULL;
    }
    return Py_XNewRef(reader->streams[at].object);
}

static PyObject *make_event(struct reader *reader, const struct spur_event *source)
{
    /* The fields follow the contexts. */
    const struct spur_value *context = spur_event_context(source),
                            *fields = spur_event_fields(source);
    const struct spur_value *duration = spur_event_duration(source),
                            *message = spur_event_message(source);
    size_t count = context->count + fields->count;
    struct class_cache *class = find_class(reader, source, count);
    struct event *event =
        class ? (struct event *)PyType_GenericAlloc((PyTypeObject *)event_type, (Py_ssize_t)count)
              : NULL;
    if (!event)
        return NULL;
    event->layout = Py_NewRef(class->layout);
    event->time_ns = spur_event_time(source);
    event->ticks = spur_event_ticks(source);
    for (enum spur_owner owner = 0; owner <= SPUR_OWNER_CPU; owner++)
        if (!spur_event_owner(source, owner, &event->owners[owner]))
            event->owners[owner] = INT64_MIN;
    bool sound = (event->stream = name_stream(reader, spur_event_stream(source))) &&
                 (!duration || (event->duration = convert_plain(reader, duration))) &&
                 (!message || (event->message = convert_plain(reader, message)));
    for (size_t i = 0; sound && i < count; i++)
        sound =
            (event->values[i] = convert_recent(
                 reader,
                 i < context->count ? &context->as.items[i] : &fields->as.items[i - context->count],
                 class->recent[i]));
    if (!sound)
        Py_CLEAR(event);
    return (PyObject *)event;
}

static void close_reader(struct reader *reader)
{
    spur_reader_close(reader->reader);
    reader->reader = NULL;
}

/* Returns whether nothing was raised. */
static bool advance(struct reader *reader)
{
    struct spur_error error;
    struct call call;
    call_begin(&call, &reader->hearing, false);
    int status = spur_reader_next(reader->reader, &reader->held, &error);
    if (status > 0)
        spur_event_fields(reader->held);
    if (!call_end(&call, !reader->is_strict || status >= 0))
        return false;
    if (status > 0)
        return true;
    close_reader(reader);
    /* Damage has been a warning, and its code comes again at the end. */
    bool has_failed = status < 0 && (reader->is_strict || status == SPUR_ENOMEM);
    return hearing_end(&reader->hearing) && (!has_failed || raise_error(&error));
}

static PyObject *give_next(PyObject *self)
{
    struct reader *reader = (struct reader *)self;
    PyObject *losses = reader->hearing.losses, *next = NULL;
    /* A consumer in C, such as list(), looks for none. */
    if (PyErr_CheckSignals() < 0)
        return NULL;
    if (reader->is_busy)
        return PyErr_Format(PyExc_ValueError, "the iterator is in use; give each thread its own");
    reader->is_busy = true;
    if (reader->held || !reader->reader || advance(reader)) {
        if (losses && PyList_Size(losses))
            next = PyObject_CallMethod(losses, "pop", "i", 0);
        else if (reader->held && (next = make_event(reader, reader->held)))
            reader->held = NULL;
    }
    reader->is_busy = false;
    return next;
}

static PyObject *list_names(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    struct reader *reader = (struct reader *)self;
    if (reader->is_busy || !reader->reader)
        return PyErr_Format(PyExc_ValueError, "the iterator is in use, or has ended");
    struct spur_error error;
    struct call call;
    reader->is_busy = true;
    call_begin(&call, &reader->hearing, true);
    const struct spur_class *const *classes = spur_reader_classes(reader->reader, &error);
    PyObject *names = !call_end(&call, classes) ? NULL
                      : classes                 ? PyList_New(0)
                                                : raise_error(&error);
    reader->is_busy = false;
    for (; names && classes && *classes; classes++) {
        PyObject *name = text_of((*classes)->name, strlen((*classes)->name));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static bool open_query(struct reader *reader, PyObject *query)
{
    struct request request;
    struct spur_error error;
    struct call call;
    bool sound = request_read(&request, query);
    if (sound) {
        reader->is_strict = request.options.flags & SPUR_READER_STRICT;
        call_begin(&call, &reader->hearing, true);
        reader->reader =
            spur_reader_open(request.paths, request.path_count, &request.options, &error);
        sound = call_end(&call, reader->reader) && (reader->reader || raise_error(&error));
    }
    Py_XDECREF(request.kept);
    return sound;
}

static PyObject *open_reader(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *query, *makers;
    int lists_losses;
    if (!PyArg_ParseTuple(arguments, "OO!p", &query, &PyTuple_Type, &makers, &lists_losses))
        return NULL;
    struct reader *reader = (struct reader *)PyType_GenericAlloc(type, 0);
    bool sound = reader &&
                 (reader->make_enumeration = Py_XNewRef(PyTuple_GetItem(makers, KINDS))) &&
                 (!lists_losses || (reader->hearing.losses = PyList_New(0)));
    for (Py_ssize_t i = 0; sound && i < KINDS; i++)
        reader->makers[i] = Py_XNewRef(PyTuple_GetItem(makers, i));
    if (!sound || !open_query(reader, query))
        Py_CLEAR(reader);
    return (PyObject *)reader;
}

static void free_reader(PyObject *self)
{
    struct reader *reader = (struct reader *)self;
    PyTypeObject *type = Py_TYPE(self);
    close_reader(reader);
    for (size_t i = 0; i < reader->class_count; i++)
        free_class(reader->classes[i]);
    free(reader->classes);
    for (size_t i = 0; i < RECENT_STREAMS; i++)
        Py_XDECREF(reader->streams[i].object);
    for (size_t i = 0; i < KINDS; i++)
        Py_XDECREF(reader->makers[i]);
    Py_XDECREF(reader->make_enumeration);
    Py_XDECREF(reader->hearing.losses);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {{"names", list_names, METH_NOARGS, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, open_reader},    {Py_tp_dealloc, free_reader}, {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, give_next}, {Py_tp_methods, methods},     {0},
};

PyType_Spec reader_spec = {"spurtrace._reading.Reader", sizeof(struct reader), 0,
                           Py_TPFLAGS_DEFAULT, slots};
