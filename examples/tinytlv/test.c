#include "tlv.h"

#include <assert.h>
#include <string.h>

int main(void) {
	static const uint8_t data[] = "N\3ada" "P\2hi";
	struct tlv_message message;
	assert(tlv_parse(&message, data, sizeof data - 1) == 0);
	assert(strcmp(message.name, "ada") == 0 && message.payload_size == 2);
	tlv_free(&message);
	return 0;
}
