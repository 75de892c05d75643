/* Declares a class for each name, level and list of keywords and their types, when it is first
 * used. */
#ifndef SPURTRACE_SITES_H
#define SPURTRACE_SITES_H

#include <Python.h>
#include <spur/dynamic.h>
#include <spur/tracer.h>
#include <stdbool.h>

enum site_kind {
    SITE_EVENT,
    SITE_SPAN,
    SITE_COUNTER,
};

struct site {
    struct site *next; /* of its name */
    struct spur_dynamic_event *event;
    PyObject *keywords; /* a tuple, or NULL */
    enum site_kind kind;
    long level;
    size_t count;
    char types[];
};

/* The values of a record, and the texts that were made for it. */
struct packing {
    union spur_dynamic_value values[2 * SPUR_DYNAMIC_MOST_FIELDS];
    PyObject *texts[SPUR_DYNAMIC_MOST_FIELDS];
    size_t text_count;
};

/* It lasts as long as the process. The level may be NULL. NULL with an exception. */
const struct site *site_find(enum site_kind kind, PyObject *name, PyObject *level,
                             PyObject *keywords, PyObject *const *values);

/* False with an exception. Release the packing either way. */
bool site_pack(const struct site *site, PyObject *const *values, struct packing *packing);

static inline void packing_release(struct packing *packing)
{
    while (packing->text_count) {
        PyObject *text = packing->texts[--packing->text_count];
        Py_DECREF(text);
    }
}

#endif
