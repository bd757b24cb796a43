/* A reader for records of a type byte, a length byte and a value. It has three
 * planted bugs, for `make demo` to find. */
#ifndef TLV_H
#define TLV_H

#include <stddef.h>
#include <stdint.h>

struct tlv_message {
	char name[16];
	uint8_t *payload;
	size_t payload_size;
	unsigned total;
};

/* Returns 0, or -1 for malformed data. Either way the caller calls tlv_free. */
int tlv_parse(struct tlv_message *message, const uint8_t *data, size_t size);
void tlv_free(struct tlv_message *message);

#endif
