/* Lets libFuzzer go on after a crash without starting again, so that a shallow
 * bug does not hide the others. It steps in where the sanitizer would report,
 * before the bad access happens, saves the input, and jumps back out of the
 * harness. It does nothing unless CAULK_GUARD is set, and never for a replay. */
#define _GNU_SOURCE
#include "finds.h"
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

#define WEAK __attribute__((weak))
#define HERE (uintptr_t) __builtin_return_address(0), *(uintptr_t **)__builtin_frame_address(0)

extern char __executable_start, etext;
extern uint8_t __start___sancov_cntrs[] WEAK, __stop___sancov_cntrs[] WEAK;
void *__asan_region_is_poisoned(const void *, size_t) WEAK;
void __asan_unpoison_memory_region(const void *, size_t) WEAK, __asan_handle_no_return(void) WEAK;
int __sanitizer_get_ownership(const void *) WEAK;
int __real_LLVMFuzzerTestOneInput(const uint8_t *, size_t);

/* What an escape leaves behind is never freed, so the process ends after this many. */
enum { most_escapes = 20000 };

/* libFuzzer gives up if its first inputs show no coverage, so until one has run to its end this stands in. */
__attribute__((section("__libfuzzer_extra_counters"), aligned(64), used)) static volatile uint8_t foothold[64];

static int finished, enabled, thorough, status_fd = -1;
static unsigned long runs, escapes, least;
static __thread volatile int inside;
static jmp_buf way_out;
static void (*jump)(jmp_buf, int);
static uintptr_t *stack_top;
static const uint8_t *input;
static size_t input_size;
static struct sigaction previous[NSIG];

/* Addresses are taken in a form that is the same in every process. */
static uint64_t steady(uintptr_t pc) {
	uintptr_t start = (uintptr_t)&__executable_start;
	return pc >= start && pc < (uintptr_t)&etext ? pc - start : pc & 0xfff;
}

static int is_frame(uintptr_t *frame, uintptr_t *below) {
	return frame > below && frame < stack_top && (char *)stack_top - (char *)frame < 64 << 20 && (uintptr_t)frame % 8 == 0;
}

static uint64_t place_of(uintptr_t pc, uintptr_t *frame, uintptr_t *below) {
	uint64_t hash = mix(1, steady(pc));
	for (int depth = 0; depth < 2 && is_frame(frame, below); depth++, below = frame, frame = (uintptr_t *)frame[0])
		hash = mix(hash, steady(frame[1]));
	return hash;
}

/* A runaway recursion is named by its lowest return address, wherever the stack ran out. */
static uint64_t cycle_of(uintptr_t *frame, uintptr_t *below) {
	uint64_t lowest = UINT64_MAX;
	for (int depth = 0; depth < 64 && is_frame(frame, below); depth++, below = frame, frame = (uintptr_t *)frame[0])
		if (depth > 8 && steady(frame[1]) < lowest) lowest = steady(frame[1]);
	return lowest;
}

/* ASan's own longjmp clears the whole stack, which takes a hundred times as long as most inputs. */
static void leave(void *sp) {
	size_t abandoned = (char *)stack_top - (char *)sp;
	if (__asan_unpoison_memory_region && abandoned < 64 << 20) __asan_unpoison_memory_region(sp, abandoned);
	jump(way_out, 1);
}

static void escape(uintptr_t pc, uintptr_t *frame) {
	if (!inside) return;
	inside = 0;
	save_find(place_of(pc, frame, __builtin_frame_address(0)), input, input_size);
	leave(__builtin_frame_address(0));
}

static void on_fault(int number, siginfo_t *info, void *context) {
	if (!inside) { /* the fault happens again, and the sanitizer reports it */
		sigaction(number, &previous[number], NULL);
		return;
	}
	inside = 0;
	mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	uintptr_t pc = registers->gregs[REG_RIP], *frame = (uintptr_t *)registers->gregs[REG_RBP], *sp = (uintptr_t *)registers->gregs[REG_RSP];
#else
	uintptr_t pc = registers->pc, *frame = (uintptr_t *)registers->regs[29], *sp = (uintptr_t *)registers->sp;
#endif
	int out_of_stack = number == SIGSEGV && labs((char *)info->si_addr - (char *)sp) < 64 << 10;
	save_find(out_of_stack ? cycle_of(frame, sp - 1) : place_of(pc, frame, sp - 1), input, input_size);
	leave(sp - 16);
}

/* Once a hang is known, an input that spans two ticks is dropped. */
static void on_tick(int number) {
	static unsigned long seen;
	(void)number;
	if (inside && seen == runs) {
		inside = 0;
		leave(__builtin_frame_address(0));
	}
	seen = runs;
}

static void install(void) {
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
	struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigaction(faults[i], &action, &previous[faults[i]]);
	jump = dlsym(RTLD_NEXT, "_longjmp");
	thorough = getenv("CAULK_THOROUGH") && __asan_region_is_poisoned;
	if (getenv("CAULK_HURRIED")) {
		struct itimerval tick = {{0, 20000}, {0, 20000}};
		sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_NODEFER | SA_RESTART}, NULL);
		setitimer(ITIMER_VIRTUAL, &tick, NULL);
	}
}

/* libFuzzer is about to close standard error. */
__attribute__((constructor)) static void prepare(void) {
	enabled = getenv("CAULK_GUARD") != NULL;
	if (getenv("CAULK_LEAST")) least = atoi(getenv("CAULK_LEAST"));
	if (getenv("CAULK_FINDS")) status_fd = dup(STDERR_FILENO);
}

static void tell_count(void) {
	char line[32];
	if (write(status_fd, line, snprintf(line, sizeof line, "#%lu\n", runs)) < 0) status_fd = -1;
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	if (status_fd < 0) return __real_LLVMFuzzerTestOneInput(data, size);
	if (!finished) foothold[0] = 1;
	if (size < least) return 0;
	if (runs++ == 0 && enabled) install();
	if (runs % (1 << 15) == 0) tell_count();
	input = data, input_size = size, stack_top = __builtin_frame_address(0);
	if (_setjmp(way_out)) {
		/* With no coverage to show, the input stays out of the corpus. */
		memset(__start___sancov_cntrs, 0, __stop___sancov_cntrs - __start___sancov_cntrs);
		if (escapes % 64 == 0 && __asan_handle_no_return) __asan_handle_no_return(); /* frees fake frames */
		if (++escapes == most_escapes) {
			tell_count();
			_exit(0);
		}
		return 0;
	}
	inside = enabled;
	int result = __real_LLVMFuzzerTestOneInput(data, size);
	inside = 0, input = NULL, finished |= size > 0;
	return result;
}

WEAK int __lsan_is_turned_off(void) { return escapes > 0; }

/* UBSan reports each place once, and goes on by itself. */
void __ubsan_get_current_report_data(const char **, const char **, const char **, unsigned *, unsigned *, char **) WEAK;
void __ubsan_on_report(void) {
	const char *kind, *message, *file;
	unsigned line, column;
	char *address;
	if (!input) return;
	__ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
	uint64_t place = mix(mix(2, line), column);
	while (*file) place = mix(place, *file++);
	save_find(place, input, input_size);
}

#define ACCESS(name) \
	void __real___asan_report_##name(uintptr_t, size_t) WEAK; \
	void __wrap___asan_report_##name(uintptr_t address, size_t size) { \
		if (inside) escape(HERE); \
		__attribute__((musttail)) return __real___asan_report_##name(address, size); \
	}
#define ACCESSES(kind) ACCESS(kind##1) ACCESS(kind##2) ACCESS(kind##4) ACCESS(kind##8) ACCESS(kind##16) ACCESS(kind##_n)
ACCESSES(load)
ACCESSES(store)

void __real_abort(void);
void __wrap_abort(void) {
	if (inside) escape(HERE);
	__attribute__((musttail)) return __real_abort();
}

void __real___assert_fail(const char *, const char *, unsigned, const char *);
void __wrap___assert_fail(const char *assertion, const char *file, unsigned line, const char *function) {
	if (inside) escape(HERE);
	__attribute__((musttail)) return __real___assert_fail(assertion, file, line, function);
}

/* The checks below repeat the sanitizer's own, so they wait until a crash has got past the guard. */
static int is_bad(const void *start, size_t size) { return size >> 32 || __asan_region_is_poisoned(start, size); }

#define TWO_RANGES(result, name, linkage) \
	result __real_##name(const void *, const void *, size_t) linkage; \
	result __wrap_##name(const void *first, const void *second, size_t size) { \
		if (thorough && inside && (is_bad(first, size) || is_bad(second, size))) escape(HERE); \
		__attribute__((musttail)) return __real_##name(first, second, size); \
	}
TWO_RANGES(void *, __asan_memcpy, WEAK)
TWO_RANGES(void *, __asan_memmove, WEAK)
TWO_RANGES(int, memcmp, )
TWO_RANGES(int, bcmp, )

void *__real___asan_memset(void *, int, size_t) WEAK;
void *__wrap___asan_memset(void *to, int value, size_t size) {
	if (thorough && inside && is_bad(to, size)) escape(HERE);
	__attribute__((musttail)) return __real___asan_memset(to, value, size);
}

char *__real_strcpy(char *, const char *);
char *__wrap_strcpy(char *to, const char *from) {
	if (thorough && inside && is_bad(to, strlen(from) + 1)) escape(HERE);
	__attribute__((musttail)) return __real_strcpy(to, from);
}

void __real_free(void *);
void __wrap_free(void *block) {
	if (thorough && inside && block && !__sanitizer_get_ownership(block)) escape(HERE);
	__attribute__((musttail)) return __real_free(block);
}
