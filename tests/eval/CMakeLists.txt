kerneq_tests(eval kerneq_eval)
# The emulation of AVX-512 passes its registers by value.
target_compile_options(eval_tests PRIVATE -Wno-psabi)
