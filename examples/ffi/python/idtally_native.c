/* An optional extension module for idtally.py: the generators, without the cost of a call through cffi. */
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#include <idtally.h>

static PyObject *text_or_error(int status, const char *text) {
    if (status == IDT_OK)
        return PyUnicode_FromString(text);
    PyObject *binding = PyImport_ImportModule("idtally");
    PyObject *raised = binding ? PyObject_CallMethod(binding, "_check", "i", status) : NULL;
    Py_XDECREF(binding);
    return raised;
}

static PyObject *generate(int (*generator)(char *text)) {
    char text[IDT_UUID_TEXT_SIZE];
    return text_or_error(generator(text), text);
}

static PyObject *uuid4(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return generate(idt_uuid4_text);
}

static PyObject *uuid7(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return generate(idt_uuid7_text);
}

static PyObject *ulid(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return generate(idt_ulid_text);
}

static PyObject *typeid(PyObject *Py_UNUSED(module), PyObject *argument) {
    const char *prefix;
    char text[IDT_TYPEID_TEXT_SIZE];
    return PyArg_Parse(argument, "s", &prefix) ? text_or_error(idt_typeid(prefix, text), text) : NULL;
}

static PyMethodDef functions[] = {{"uuid4", uuid4, METH_NOARGS, NULL},
                                  {"uuid7", uuid7, METH_NOARGS, NULL},
                                  {"ulid", ulid, METH_NOARGS, NULL},
                                  {"typeid", typeid, METH_O, NULL},
                                  {NULL, NULL, 0, NULL}};

PyMODINIT_FUNC PyInit_idtally_native(void);
PyMODINIT_FUNC PyInit_idtally_native(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "idtally_native", .m_methods = functions};
    return PyModuleDef_Init(&module);
}
