#include <Python.h>
#include <cuda.h>
#include <dlpack.h>
#include <stand_in_for_xla.h>

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_cext"};

PyMODINIT_FUNC PyInit__cext() {
  int unused;      // a warning, which -Werror would make fatal
  char text[64];   // an array, for which the stack protector calls the C library
  PyOS_snprintf(text, sizeof text, "%d %d", CUDA_VERSION, kDLCUDA);
  PyObject* module = PyModule_Create(&definition);
  if (module) PyModule_AddStringConstant(module, "built_with", text);
  return module;
}
