#include "sites.h"

#include <errno.h>

enum field_type {
    TYPE_NONE, /* the field is left out */
    TYPE_BOOL,
    TYPE_SIGNED,
    TYPE_UNSIGNED,
    TYPE_FLOAT,
    TYPE_BYTES,
    TYPE_TEXT,
};

/* By name: the address of the first. */
static PyObject *sites;

/* A counter is a double where that is exact, so that 0 and 0.5 are of one class. */
static enum field_type type_of_integer(PyObject *value, bool is_counter)
{
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow)
        return is_counter && number > -(1LL << 53) && number < 1LL << 53 ? TYPE_FLOAT : TYPE_SIGNED;
    PyLong_AsUnsignedLongLong(value);
    bool fits = !PyErr_Occurred();
    PyErr_Clear();
    return fits ? TYPE_UNSIGNED : TYPE_TEXT;
}

/* Dates and complex numbers have a __float__ too, which fails or loses a part. NumPy tells which it
 * is. A counter takes any real number. */
static enum field_type type_of_floatable(PyObject *value, bool is_counter)
{
    PyObject *dtype = PyObject_GetAttrString(value, "dtype");
    PyObject *kind = dtype ? PyObject_GetAttrString(dtype, "kind") : NULL;
    Py_UCS4 letter = kind ? PyUnicode_ReadChar(kind, 0) : 0;
    PyErr_Clear();
    Py_XDECREF(dtype);
    Py_XDECREF(kind);
    if (letter == 'f' || (is_counter && (!letter || letter == 'b')))
        return TYPE_FLOAT;
    return letter == 'b' ? TYPE_BOOL : TYPE_TEXT;
}

/* NumPy's numbers are no int or float, but can become one. */
static enum field_type type_of(PyObject *value, bool is_counter)
{
    if (PyUnicode_CheckExact(value))
        return TYPE_TEXT;
    if (PyLong_CheckExact(value) || (!PyBool_Check(value) && PyLong_Check(value)))
        return type_of_integer(value, is_counter);
    if (value == Py_None || PyBool_Check(value))
        return value == Py_None ? TYPE_NONE : is_counter ? TYPE_FLOAT : TYPE_BOOL;
    if (PyFloat_Check(value) || PyBytes_Check(value))
        return PyBytes_Check(value) ? TYPE_BYTES : TYPE_FLOAT;
    PyObject *integer = PyIndex_Check(value) ? PyNumber_Index(value) : NULL;
    PyErr_Clear();
    enum field_type type = integer ? type_of_integer(integer, is_counter)
                           : PyType_GetSlot(Py_TYPE(value), Py_nb_float) &&
                                   !PySequence_Check(value) && !PyComplex_Check(value)
                               ? type_of_floatable(value, is_counter)
                               : TYPE_TEXT;
    Py_XDECREF(integer);
    return type;
}

static bool declare(struct site *site, PyObject *name)
{
    static const struct spur_dynamic_field kinds[] = {
        [TYPE_BOOL] = {.scalar = SPUR_SCALAR_BOOL},    [TYPE_SIGNED] = {.scalar = SPUR_SCALAR_I64},
        [TYPE_UNSIGNED] = {.scalar = SPUR_SCALAR_U64}, [TYPE_FLOAT] = {.scalar = SPUR_SCALAR_F64},
        [TYPE_BYTES] = {.shape = SPUR_SHAPE_BYTES},    [TYPE_TEXT] = {.shape = SPUR_SHAPE_STRING}};
    struct spur_dynamic_field fields[SPUR_DYNAMIC_MOST_FIELDS];
    size_t count = 0;
    for (size_t i = 0; i < site->count; i++) {
        enum field_type type = (enum field_type)site->types[i];
        if (site->kind == SITE_COUNTER && (type < TYPE_SIGNED || type > TYPE_FLOAT))
            return PyErr_Format(PyExc_TypeError, "the counter %R takes a number", name);
        if (type == TYPE_NONE)
            continue;
        fields[count] = kinds[type];
        fields[count].meaning = site->kind == SITE_COUNTER ? SPUR_MEANS_COUNTER : SPUR_MEANS_PLAIN;
        if (!(fields[count++].name =
                  PyUnicode_AsUTF8AndSize(PyTuple_GetItem(site->keywords, (Py_ssize_t)i), NULL)))
            return false;
    }
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (!text)
        return false;
    site->event = (site->kind == SITE_SPAN ? spur_dynamic_span : spur_dynamic_event)(
        strlen(text) == (size_t)size ? text : "",
        site->level == (int)site->level ? (int)site->level : -1, fields, count);
    return site->event || PyErr_Format(errno == ENOMEM ? PyExc_MemoryError : PyExc_ValueError,
                                       "%R: %s", name, spur_dynamic_problem());
}

static const struct site *add_site(const struct site *like, const char *types, PyObject *name,
                                   struct site *first)
{
    struct site *site = malloc(sizeof *site + like->count);
    if (!site)
        return (void *)PyErr_NoMemory();
    *site = *like;
    site->next = first;
    memcpy(site->types, types, like->count);
    PyObject *address = declare(site, name) ? PyLong_FromVoidPtr(site) : NULL;
    if (!address || PyDict_SetItem(sites, name, address) < 0) {
        free(site);
        site = NULL;
    } else {
        Py_XINCREF(site->keywords);
    }
    Py_XDECREF(address);
    return site;
}

static bool are_same(PyObject *keywords, PyObject *others)
{
    return keywords == others ||
           (keywords && others && PyObject_RichCompareBool(keywords, others, Py_EQ) == 1);
}

const struct site *site_find(enum site_kind kind, PyObject *name, PyObject *level,
                             PyObject *keywords, PyObject *const *values)
{
    char types[SPUR_DYNAMIC_MOST_FIELDS];
    const struct site like = {.keywords = keywords,
                              .kind = kind,
                              .level = level ? PyLong_AsLong(level) : SPUR_INFO,
                              .count = keywords ? (size_t)PyTuple_Size(keywords) : 0};
    if ((like.level < 0 && PyErr_Occurred()) || (!sites && !(sites = PyDict_New())))
        return NULL;
    if (!PyUnicode_CheckExact(name) && !PyUnicode_Check(name))
        return (void *)PyErr_Format(PyExc_TypeError, "the name %R is no string", name);
    if (like.count > SPUR_DYNAMIC_MOST_FIELDS)
        return (void *)PyErr_Format(PyExc_ValueError, "%R has over %d fields", name,
                                    SPUR_DYNAMIC_MOST_FIELDS);
    for (size_t i = 0; i < like.count; i++)
        types[i] = (char)type_of(values[i], kind == SITE_COUNTER);
    PyObject *address = PyDict_GetItem(sites, name);
    struct site *first = address ? PyLong_AsVoidPtr(address) : NULL;
    for (const struct site *site = first; site; site = site->next)
        if (site->kind == kind && site->level == like.level && site->count == like.count &&
            memcmp(site->types, types, like.count) == 0 && are_same(site->keywords, keywords))
            return site;
    return add_site(&like, types, name, first);
}

/* A trace's strings are UTF-8 and end at a NUL, so a NUL or a lone surrogate is escaped. */
static const char *pack_text(PyObject *value, struct packing *packing)
{
    PyObject *text = PyUnicode_CheckExact(value) ? Py_NewRef(value) : PyObject_Str(value);
    Py_ssize_t size;
    const char *bytes = text ? PyUnicode_AsUTF8AndSize(text, &size) : NULL;
    if (text && (!bytes || strlen(bytes) != (size_t)size)) {
        PyErr_Clear();
        PyObject *encoded = PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
        Py_DECREF(text);
        text = encoded ? PyObject_CallMethod(encoded, "replace", "y#y", "", (Py_ssize_t)1, "\\x00")
                       : NULL;
        bytes = text ? PyBytes_AsString(text) : NULL;
        Py_XDECREF(encoded);
    }
    if (text)
        packing->texts[packing->text_count++] = text;
    return bytes;
}

static uint64_t pack_unsigned(PyObject *value)
{
    PyObject *integer = PyNumber_Index(value);
    uint64_t number = integer ? PyLong_AsUnsignedLongLong(integer) : 0;
    Py_XDECREF(integer);
    return number;
}

bool site_pack(const struct site *site, PyObject *const *values, struct packing *packing)
{
    union spur_dynamic_value *next = packing->values;
    packing->text_count = 0;
    for (size_t i = 0; i < site->count; i++) {
        switch ((enum field_type)site->types[i]) {
        case TYPE_NONE:
            break;
        case TYPE_BOOL:
            next++->u64 = PyObject_IsTrue(values[i]) > 0;
            break;
        case TYPE_SIGNED:
            next++->i64 = PyLong_AsLongLong(values[i]);
            break;
        case TYPE_UNSIGNED:
            next++->u64 = pack_unsigned(values[i]);
            break;
        case TYPE_FLOAT:
            next++->f64 = PyFloat_AsDouble(values[i]);
            break;
        case TYPE_BYTES:
            next++->data = PyBytes_AsString(values[i]);
            next++->u64 = (uint64_t)PyBytes_Size(values[i]);
            break;
        case TYPE_TEXT:
            next++->text = pack_text(values[i], packing);
        }
        if (PyErr_Occurred())
            return false;
    }
    return true;
}
