#include "tlv.h"

#include <stdlib.h>
#include <string.h>

static int read_name(struct tlv_message *message, const uint8_t *value, size_t length) {
	char name[sizeof message->name] = {0};
	memcpy(name, value, length); /* planted: the length is not checked */
	memcpy(message->name, name, sizeof name - 1);
	return 0;
}

static int read_payload(struct tlv_message *message, const uint8_t *value, size_t length) {
	uint8_t *old = message->payload;
	uint8_t *grown = realloc(old, message->payload_size + length + 1);
	if (!grown)
		return -1;
	message->payload = grown;
	memcpy(grown + message->payload_size, value, length);
	if (message->payload_size > 0)
		message->total += old[0]; /* planted: realloc may have moved it */
	message->payload_size += length;
	return 0;
}

static int read_average(struct tlv_message *message, const uint8_t *value, size_t length) {
	if (length < 5 || memcmp(value, "MEAN", 4) != 0)
		return -1;
	message->total /= value[4]; /* planted: the count may be zero */
	return 0;
}

int tlv_parse(struct tlv_message *message, const uint8_t *data, size_t size) {
	memset(message, 0, sizeof *message);
	while (size >= 2) {
		size_t length = data[1];
		int status = 0;
		if (length > size - 2)
			return -1;
		if (data[0] == 'N')
			status = read_name(message, data + 2, length);
		else if (data[0] == 'P')
			status = read_payload(message, data + 2, length);
		else if (data[0] == 'A')
			status = read_average(message, data + 2, length);
		if (status != 0)
			return status;
		message->total += length;
		data += 2 + length;
		size -= 2 + length;
	}
	return size == 0 ? 0 : -1;
}

void tlv_free(struct tlv_message *message) {
	free(message->payload);
	message->payload = NULL;
}
