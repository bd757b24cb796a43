test: clang test.c tlv.c -o test && ./test
fuzz:
  build: $CC $CFLAGS $LIB_FUZZING_ENGINE fuzz.c tlv.c -o $OUT/tlv
