#include "common/text.h"

#include <ctype.h>
#include <utf8proc.h>

/* Text is checked this much at a time, while it is ASCII. */
#define ASCII_BLOCK ((size_t)32)

size_t utf8_next(const char *data, size_t len, uint32_t *point)
{
	ssize_t n = utf8proc_iterate((const uint8_t *)data, (ssize_t)len, (int32_t *)point);

	return (size_t)MAX(n, 0);
}

static bool is_ascii(const char block[static ASCII_BLOCK])
{
	uint64_t words[ASCII_BLOCK / sizeof(uint64_t)], all = 0;

	memcpy(words, block, sizeof words);
	FOR_EACH(word, words)
		all |= *word;
	return !(all & 0x8080808080808080);
}

/*
 * Every string of every message comes through here. Most are ASCII, on which a call to the library
 * for each character is twenty times slower, so it is asked only about the rest.
 */
static size_t valid_prefix(const char *data, size_t len)
{
	size_t at = 0;

	while (at < len) {
		size_t end = MIN(at + ASCII_BLOCK, len);

		if (end - at == ASCII_BLOCK && is_ascii(data + at))
			at = end;
		for (size_t n; at < end; at += n) {
			uint32_t point;

			n = (uint8_t)data[at] < 0x80 ? 1 : utf8_next(data + at, len - at, &point);
			if (n == 0)
				return at;
		}
	}
	return at;
}

bool utf8_valid(const char *data, size_t len)
{
	return valid_prefix(data, len) == len;
}

size_t utf8_whole(const char *data, size_t len)
{
	for (size_t back = 1; back <= MIN(len, 3); back++) {
		uint8_t byte = (uint8_t)data[len - back];

		if ((byte & 0xc0) != 0x80)
			return (size_t)utf8proc_utf8class[byte] > back ? len - back : len;
	}
	return len;
}

size_t utf8_repair(struct buf *out, const char *data, size_t len)
{
	for (size_t replaced = 0;; replaced++) {
		size_t good = valid_prefix(data, len);

		buf_add(out, data, good);
		if (good == len)
			return replaced;
		buf_puts(out, "\xef\xbf\xbd");
		data += good + 1;
		len -= good + 1;
	}
}

static bool is_control(uint32_t point)
{
	return (point < 0x20 && point != '\n' && point != '\t') ||
	       (point >= 0x7f && point <= 0x9f) || (point >= 0x202a && point <= 0x202e) ||
	       (point >= 0x2066 && point <= 0x2069);
}

size_t text_escape_into(char *out, const char *data, size_t len)
{
	static const char digits[] = "0123456789abcdef";
	char *end = out;

	for (size_t at = 0, n; at < len; at += n) {
		uint32_t point;

		n = utf8_next(data + at, len - at, &point);
		if (n > 0 && !is_control(point)) {
			end = mempcpy(end, data + at, n);
			continue;
		}
		n = 1;
		*end++ = '\\';
		*end++ = 'x';
		*end++ = digits[(uint8_t)data[at] >> 4];
		*end++ = digits[data[at] & 15];
	}
	return (size_t)(end - out);
}

void text_escape(struct buf *out, const char *data, size_t len)
{
	buf_commit(out, text_escape_into(buf_reserve(out, ESCAPE_GROWTH * len), data, len));
}

static int32_t utf16_unit(const uint8_t *bytes, bool big_endian)
{
	return bytes[!big_endian] << 8 | bytes[big_endian];
}

/*
 * utf8proc reads no UTF-16, and iconv(3) will not do. It opens and maps a module, which ezaf-agent
 * may not, and works in buffers of its own, where it would leave copies of a key.
 */
static size_t from_utf16(char *out, const uint8_t *data, size_t len, bool big_endian)
{
	size_t used = 0;

	for (size_t at = 0; at + 2 <= len; at += 2) {
		int32_t point = utf16_unit(data + at, big_endian);
		int32_t low = at + 4 <= len ? utf16_unit(data + at + 2, big_endian) : 0;

		if ((point & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
			point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
			at += 2;
		}
		used += (size_t)utf8proc_encode_char(point, (uint8_t *)out + used);
	}
	return used;
}

size_t text_decode_into(char *out, const char *data, size_t len)
{
	size_t at = 0, used = 0;

	if (len >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0))
		len = from_utf16(out, (const uint8_t *)data, len, data[0] == '\xfe');
	else if (len > 0)
		memcpy(out, data, len);
	if (len >= 3 && memcmp(out, "\xef\xbb\xbf", 3) == 0)
		at = 3;
	for (; at < len; at++) {
		if (out[at] != '\r')
			out[used++] = out[at];
		else if (at + 1 == len || out[at + 1] != '\n')
			out[used++] = '\n';
	}
	return used;
}

void text_decode(struct buf *text)
{
	struct buf plain = { 0 };
	char *out = buf_reserve(&plain, TEXT_DECODED_MAX(text->len));

	buf_commit(&plain, text_decode_into(out, buf_str(text), text->len));
	buf_free(text);
	*text = plain;
}

void text_trim(const char **data, size_t *len)
{
	while (*len > 0 && isspace((uint8_t)(*data)[0])) {
		(*data)++;
		(*len)--;
	}
	while (*len > 0 && isspace((uint8_t)(*data)[*len - 1]))
		(*len)--;
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[65], a_len = strnlen(a, 64), b_len = strnlen(b, 64);

	for (size_t j = 0; j <= b_len; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_len; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_len; j++) {
			size_t changed = diagonal + (tolower((uint8_t)a[i - 1]) != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_len];
}

void nearest_offer(struct nearest *nearest, const char *word)
{
	size_t distance = edit_distance(nearest->typed, word);

	if (!nearest->word || distance < nearest->distance) {
		nearest->word = word;
		nearest->distance = distance;
	}
}

const char *nearest_in(const char *typed, const char *const *words)
{
	struct nearest nearest = { .typed = typed };

	for (; *words; words++)
		nearest_offer(&nearest, *words);
	return nearest.word;
}
