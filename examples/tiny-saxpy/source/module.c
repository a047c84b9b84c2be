#define PY_SSIZE_T_CLEAN
#include <Python.h>

const char *saxpy(size_t count, float a, const float *x, float *y);

static PyObject *saxpy_in_place(PyObject *module, PyObject *arguments) {
  float a;
  Py_buffer x, y;
  if (!PyArg_ParseTuple(arguments, "fy*w*", &a, &x, &y)) return NULL;
  const char *error = x.len == y.len ? saxpy(x.len / sizeof(float), a, x.buf, y.buf) : "x and y differ in length";
  PyBuffer_Release(&x);
  PyBuffer_Release(&y);
  if (error) return PyErr_Format(PyExc_RuntimeError, "%s", error);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"saxpy_in_place", saxpy_in_place, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, 0, methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&definition); }
