#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <sodium.h>
#include <unistd.h>

#include "common/io.h"
#include "common/process.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);
/* Prints where the sanitizers do, also when libFuzzer has closed stderr. */
void __sanitizer_report_error_summary(const char *text);

static uint64_t cut_state, drawn;
static char *folder;

void broken(const char *file, int line, const char *condition)
{
	__sanitizer_report_error_summary(xasprintf("BROKEN: %s:%d: %s", file, line, condition));
	abort();
}

bool refused(ssize_t r, struct error *err)
{
	check(r >= 0 || *err->text);
	*err->text = '\0';
	return r < 0;
}

static void draw(void *const out, const size_t len)
{
	uint8_t seed[randombytes_SEEDBYTES] = { 0 };

	drawn++;
	memcpy(seed, &drawn, sizeof drawn);
	randombytes_buf_deterministic(out, len, seed);
}

static uint32_t draw_number(void)
{
	uint32_t number;

	draw(&number, sizeof number);
	return number;
}

void random_restart(void)
{
	drawn = 0;
}

bool pieces_next(struct pieces *pieces)
{
	static const size_t longest[] = { 1, 3, 16, 400 };

	pieces_deinit(pieces);
	if (pieces->left == 0)
		return false;
	cut_state = cut_state * 6364136223846793005 + 1442695040888963407;

	size_t len = 1 + (cut_state >> 32) % longest[cut_state >> 62];
	pieces->len = pieces->whole ? pieces->left : MIN(len, pieces->left);
	pieces->data = memcpy(xmalloc(pieces->len), pieces->rest, pieces->len);
	pieces->rest += pieces->len;
	pieces->left -= pieces->len;
	return true;
}

void pieces_deinit(struct pieces *pieces)
{
	free(steal(pieces->data));
}

json_t *lines_of(const char *data, size_t len)
{
	json_t *lines = json_array();

	for (const char *end = data + len, *stop; data < end; data = stop + 1) {
		stop = memchr(data, '\n', (size_t)(end - data)) ?: end;
		list_add(lines, val_bytes(data, (size_t)(stop - data)));
	}
	return lines;
}

static json_t *narrow(json_t *string, void *unused)
{
	const char *at = json_string_value(string), *end = at + json_string_length(string);
	autobuf struct buf bytes = { 0 };

	for (const char *lead; (lead = memchr(at, 0xc2, (size_t)(end - at)));) {
		buf_add(&bytes, at, (size_t)(lead - at));
		buf_add(&bytes, lead + 1, 1);
		at = lead + 2;
	}
	buf_add(&bytes, at, (size_t)(end - at));
	return val_buf(&bytes);
}

json_t *values_of(const char *data, size_t len)
{
	autojson json_t *lines = lines_of(data, len), *values = json_array();

	FOR_ITEMS(line, lines)
		list_add(values, json_loadb(json_string_value(line), json_string_length(line),
					    JSON_ALLOW_NUL, NULL));
	return val_map_strings(values, narrow, NULL);
}

bool is_json(json_t *value)
{
	return json_dumpb(value, NULL, 0, JSON_ENCODE_ANY) > 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
	return folder;
}

char *fuzz_file(const char *name, const void *data, size_t len)
{
	char *path = xasprintf("%s/%s", folder, name);
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	check(fd >= 0 && write_all(fd, data, len) == 0);
	return path;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static randombytes_implementation repeatable = { .random = draw_number, .buf = draw };

	randombytes_set_implementation(&repeatable);
	process_init();
	folder = xasprintf("%s/ezaf-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	check(mkdtemp(folder) && setenv("HOME", folder, true) == 0 && atexit(remove_folder) == 0);
	for (char **word = *argv; *word; word++)
		if (after_prefix(*word, "-dict="))
			mutate_learn(after_prefix(*word, "-dict="));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	autofree char *copy = xmalloc(len + 1);

	*(char *)mempcpy(copy, data, len) = '\0';
	crypto_shorthash((uint8_t *)&cut_state, data, len,
			 (uint8_t[crypto_shorthash_KEYBYTES]){ 0 });
	random_restart();
	fuzz(copy, len);
	return 0;
}
