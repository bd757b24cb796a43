/* Saves an input under the name of the place where it failed, once for each place. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t mix(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x100000001b3u; }

static void save_find(uint64_t place, const uint8_t *data, size_t size) {
	enum { most = 1024 };
	static uint64_t seen[most];
	static int count;
	for (int i = 0; i < count; i++)
		if (seen[i] == place) return;
	const char *dir = getenv("CAULK_FINDS");
	if (count == most || !dir) return;
	seen[count++] = place;
	char partial[256], whole[256];
	snprintf(partial, sizeof partial, "%s.partial", dir);
	snprintf(whole, sizeof whole, "%s/%016llx", dir, (unsigned long long)place);
	int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0) return;
	if (write(fd, data, size) == (ssize_t)size) rename(partial, whole);
	close(fd);
}
