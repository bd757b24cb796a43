#include "tlv.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	struct tlv_message message;
	tlv_parse(&message, data, size);
	tlv_free(&message);
	return 0;
}
