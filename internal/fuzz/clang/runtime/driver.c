/* A libFuzzer harness that runs CAULK_LINE on each input, as the file $1. A
 * program without the server is started anew each time, and gives no coverage. */
#define _GNU_SOURCE
#include "channel.h"
#include "finds.h"
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { crash_status = 86, hung = -1 };

__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t features[counters_size];
static const char input_file[] = "/tmp/caulk/input";
static int input_fd, errors_fd, shared_fd, orders = -1, answers, server;
static uint8_t *shared;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
	(void)argc, (void)argv;
	input_fd = open(input_file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	errors_fd = memfd_create("errors", 0), shared_fd = memfd_create("counters", 0);
	if (input_fd < 0 || fcntl(errors_fd, F_SETFL, O_APPEND) < 0 || ftruncate(shared_fd, counters_size) < 0) abort();
	shared = mmap(NULL, counters_size, PROT_READ | PROT_WRITE, MAP_SHARED, shared_fd, 0);
	signal(SIGPIPE, SIG_IGN);
	return 0;
}

static void start(void) {
	int down[2], up[2];
	if (pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC) < 0 || (server = fork()) < 0) abort();
	if (server == 0) {
		dup2(down[0], orders_fd), dup2(up[1], answers_fd), dup2(shared_fd, counters_fd), dup2(errors_fd, STDERR_FILENO);
		dup2(open("/dev/null", O_RDWR), STDIN_FILENO), dup2(STDIN_FILENO, STDOUT_FILENO);
		setenv("CAULK_SERVE", "1", 1);
		execlp("sh", "sh", "-c", getenv("CAULK_LINE"), "sh", input_file, (char *)NULL);
		_exit(127);
	}
	close(down[0]), close(up[1]);
	orders = down[1], answers = up[0];
}

static int is_late(int milliseconds) {
	int ready;
	while ((ready = poll(&(struct pollfd){answers, POLLIN, 0}, 1, milliseconds)) < 0) {}
	return ready == 0;
}

/* Returns a wait status, or hung. */
static int run(void) {
	int child = 0, status, late, limit = getenv("CAULK_HURRIED") ? 200 : 2000;
	if (orders < 0) start();
	else if (write(orders, "", 1) < 0) abort();
	if (!(late = is_late(2000)) && read(answers, &child, sizeof child) == sizeof child) {
		if ((late = is_late(limit))) kill(child, SIGKILL);
		if (read(answers, &status, sizeof status) == sizeof status) return late ? hung : status;
	}
	if (late) kill(server, SIGKILL);
	waitpid(server, &status, 0);
	close(orders), close(answers);
	orders = -1;
	return late ? hung : status;
}

/* Hashes the offsets of a report's first frames in the program itself, or the place in UBSan's line. */
static uint64_t place_in(char *report, int status) {
	uint64_t place = mix(3, status);
	char *at = report;
	for (int frames = 0; status && frames < 3 && (at = strstr(at, "+0x")); at++) {
		char *module = memrchr(report, '(', at - report);
		if (!module || !memmem(module, at - module, ".so", 3)) place = mix(place, strtoull(at + 1, NULL, 16)), frames++;
	}
	if (!status)
		for (at = strstr(report, ": runtime error: "); at > report && at[-1] != '\n'; at--) place = mix(place, at[-1]);
	return place;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	static char report[16 << 10];
	if (ftruncate(input_fd, size) < 0 || pwrite(input_fd, data, size, 0) < 0 || ftruncate(errors_fd, 0) < 0) abort();
	memset(shared, 0, counters_size);
	int status = run();
	int failed = status == hung || WIFSIGNALED(status) || WEXITSTATUS(status) == crash_status;
	off_t end = lseek(errors_fd, 0, SEEK_END), most = sizeof report - 1;
	ssize_t length = pread(errors_fd, report, most, end > most ? end - most : 0);
	report[length > 0 ? length : 0] = 0;
	if (failed || strstr(report, ": runtime error: ")) save_find(place_in(report, failed ? status : 0), data, size);
	if (!failed) memcpy(features, shared, counters_size);
	features[0] |= 1; /* libFuzzer gives up on a target with no coverage at all */
	return 0;
}
