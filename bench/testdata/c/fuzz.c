/* A small tokenizer with no bug. Each input takes about a microsecond, so any cost of caulk's shows. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile size_t result;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	char *word = malloc(size + 1);
	size_t depth = 0, start = 0;
	for (size_t i = 0; i < size; i++) {
		if (data[i] == '(')
			depth++;
		else if (data[i] == ')' && depth > 0)
			depth--;
		else if (data[i] == ' ') {
			memcpy(word, data + start, i - start);
			word[i - start] = 0;
			result += strcmp(word, "let") == 0 ? depth : 1;
			start = i + 1;
		}
	}
	free(word);
	return 0;
}
