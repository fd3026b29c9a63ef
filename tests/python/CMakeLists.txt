# Importing PyTorch takes seconds, so the files run together; the one test that needs a slow compiler runs beside them.
kerneq_python_tests(Python -k "not load_inline")
kerneq_python_tests(LoadInline -k load_inline)
