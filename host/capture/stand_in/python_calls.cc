// Calls a function of the extension so that a failed `assert` in it ends the call, and not Python.

extern "C" {

void* PyObject_Call(void* function, void* arguments, void* keywords);
void PyErr_SetNone(void* type);
extern void* PyExc_AssertionError;
int PyGILState_Check();
int PyGILState_Ensure();

/// As `PyObject_Call`, but a failed `assert` raises `AssertionError`. The listener has been told why.
void* kerneq_call(void* function, void* arguments, void* keywords) {
  std::jmp_buf here;
  std::jmp_buf* const outer = std::exchange(after_failed_assert, &here);
  if (setjmp(here) == 0) {
    void* result = PyObject_Call(function, arguments, keywords);
    after_failed_assert = outer;
    return result;
  }
  after_failed_assert = outer;
  // The function may have let go of Python's lock.
  if (PyGILState_Check() == 0) PyGILState_Ensure();
  PyErr_SetNone(PyExc_AssertionError);
  return nullptr;
}

}  // extern "C"
