/* Each argument names one way to one bug. A build may add -DSHIFT to move every line. */
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef SHIFT
#line 700
#endif

#define APART __attribute__((noinline)) static
static volatile int one = 1;
static void *volatile sink;
static char global[8];
static int counter;

APART void poke(char *buffer, long at) { buffer[at] = 1; }
APART void poke_heap(void) { poke(sink = malloc(8), 7 + one); }
APART void poke_stack(void) { char local[8]; poke(local, 7 + one); }
APART void poke_global(void) { poke(global, 7 + one); }
APART void poke_far(void) { poke(sink = malloc(8), (long)one << 40); }
APART void poke_freed(void) { char *block = malloc(8); free(block); poke(block, one); }

APART void copy_name(void) { memcpy(sink = malloc(4), "a long name", 8 + one); }
APART void copy_title(void) { memcpy(sink = malloc(4), "a long title", 8 + one); }
APART void name_from_file(void) { copy_name(); }
APART void name_from_socket(void) { copy_name(); }

APART int asan_memcpy_checked(char *buffer) { return buffer[7 + one]; }
APART int fuzzer_read(char *buffer) { return buffer[7 + one]; }
APART void lookalike_a(void) { one = asan_memcpy_checked(sink = malloc(8)); }
APART void lookalike_b(void) { one = fuzzer_read(sink = malloc(8)); }

APART int two_faults(char *buffer, int null) {
	if (null)
		return *(volatile int *)(long)(one - 1);
	return buffer[7 + one];
}
APART void first_fault(void) { one = two_faults(sink = malloc(8), 0); }
APART void second_fault(void) { one = two_faults(NULL, 1); }

APART void close_twice(void) { free(sink = malloc(8)); free(sink); }
APART void drop_twice(void) { free(sink = malloc(9)); free(sink); }
APART void check_header(void) { assert(one == 0); }
APART void check_footer(void) { assert(one == 2); }

APART void *xmalloc(size_t size) { return malloc(size); }
APART void lose_key(void) { sink = xmalloc(30); sink = NULL; }
APART void lose_value(void) { sink = xmalloc(40); sink = NULL; }

APART int descend_b(int depth);
APART int descend_a(int depth) { volatile char pad[40] = {0}; return descend_b(depth + 1) + pad[0]; }
APART int descend_b(int depth) { volatile char pad[72] = {0}; return (one ? descend_a(depth + 1) : 0) + pad[0]; }
APART void recurse_a(void) { descend_a(0); }
APART void recurse_b(void) { descend_b(0); }

APART void add_up(void) { one = INT32_MAX + one; }
APART void branch_on_junk(void) { if (((char *)(sink = malloc(8)))[one] == 3) puts("three"); }
APART void *bump(void *unused) { counter++; return unused; }
APART void race(void) { pthread_t a, b; pthread_create(&a, NULL, bump, NULL); pthread_create(&b, NULL, bump, NULL); pthread_join(a, NULL); pthread_join(b, NULL); }
APART void spin(void) { while (one) {} }
APART void hog(void) { sink = malloc(64 << 20); }

#define WAY(name) if (strcmp(way, #name) == 0) name()
static void take(const char *way) {
	WAY(poke_heap); WAY(poke_stack); WAY(poke_global); WAY(poke_far); WAY(poke_freed);
	WAY(name_from_file); WAY(name_from_socket); WAY(copy_title); WAY(lookalike_a); WAY(lookalike_b);
	WAY(first_fault); WAY(second_fault); WAY(close_twice); WAY(drop_twice); WAY(check_header); WAY(check_footer);
	WAY(lose_key); WAY(lose_value); WAY(recurse_a); WAY(recurse_b);
	WAY(add_up); WAY(branch_on_junk); WAY(race); WAY(spin); WAY(hog);
}

#ifdef HARNESS
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	if (strcmp(getenv("WAY"), "harness") == 0)
		return ((volatile const uint8_t *)data)[size];
	take(getenv("WAY"));
	return 0;
}
#else
int main(int count, char **arguments) { take(arguments[count - 1]); }
#endif
