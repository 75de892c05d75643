/* The module spurtrace._reading. */
#include "calls.h"

PyObject *event_type, *table_type;

PyMODINIT_FUNC PyInit__reading(void);

PyMODINIT_FUNC PyInit__reading(void)
{
    static PyMethodDef functions[] = {{"read_tables", tables_read, METH_O, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "spurtrace._reading", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = calls_prepare() ? PyModule_Create(&definition) : NULL, *reader_type = NULL;
    if (module && (!(event_type = PyType_FromSpec(&event_spec)) ||
                   !(table_type = PyType_FromSpec(&table_spec)) ||
                   !(reader_type = PyType_FromSpec(&reader_spec)) ||
                   PyModule_AddObjectRef(module, "Event", event_type) < 0 ||
                   PyModule_AddObjectRef(module, "Table", table_type) < 0 ||
                   PyModule_AddObjectRef(module, "Reader", reader_type) < 0 ||
                   PyModule_AddStringConstant(module, "VERSION", SPUR_VERSION) < 0))
        Py_CLEAR(module);
    Py_XDECREF(reader_type);
    return module;
}
