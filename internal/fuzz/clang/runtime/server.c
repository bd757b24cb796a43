/* Is linked into programs that have a main of their own. Under the driver it
 * forks a started copy for each input, and hands back the coverage counters. */
#include "channel.h"
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

extern uint8_t __start___sancov_cntrs[] __attribute__((weak)), __stop___sancov_cntrs[] __attribute__((weak));
static uint8_t *shared;

__attribute__((constructor)) static void serve(void) {
	if (!getenv("CAULK_SERVE")) return;
	unsetenv("CAULK_SERVE");
	shared = mmap(NULL, counters_size, PROT_READ | PROT_WRITE, MAP_SHARED, counters_fd, 0);
	if (shared == MAP_FAILED) _exit(1);
	for (char order;;) {
		int child = fork(), status;
		if (child == 0) return;
		if (child < 0 || write(answers_fd, &child, sizeof child) < 0 || waitpid(child, &status, 0) < 0) _exit(1);
		if (write(answers_fd, &status, sizeof status) < 0 || read(orders_fd, &order, 1) != 1) _exit(0);
		lseek(STDIN_FILENO, 0, SEEK_SET);
	}
}

__attribute__((destructor)) static void hand_back(void) {
	for (size_t i = 0; shared && __start___sancov_cntrs + i < __stop___sancov_cntrs; i++)
		if (__start___sancov_cntrs[i]) shared[i % counters_size] = __start___sancov_cntrs[i];
}
