fuzz:
  build:
    - $CC $CFLAGS $LIB_FUZZING_ENGINE fuzz.c -o $OUT/words
    - printf '[libfuzzer]\nmax_len = 64\nlen_control = 0\n' >$OUT/words.options
