#include "proto/ledger.h"
#include "tests/unit/unit.h"

#define RECORDS 3

static void make_ledger(struct buf *file, size_t ends[static RECORDS])
{
	struct chain chain;
	struct error err;

	ledger_begin(&chain, file);
	for (int seq = 0; seq < RECORDS; seq++) {
		autojson json_t *record =
			map_of("seq", val_int(seq), "type", val_str("from-the-future"));

		assert_int_equal(ledger_encode(&chain, record, file, &err), 0);
		ends[seq] = file->len;
	}
}

/* Returns how many records were sound, or -1 at damage. */
static int read_ledger(char *data, size_t len, bool *torn)
{
	autofile FILE *file = fmemopen(data, len, "r");
	struct ledger_reader reader;
	struct error err;
	json_t *record;
	int r = ledger_read_begin(&reader, file, &err);

	while (r >= 0 && (r = ledger_read(&reader, &record, &err)) > 0)
		json_decref(record);
	*torn = reader.torn;
	return r < 0 ? -1 : (int)reader.chain.records;
}

static void any_changed_bit_is_damage(void **state)
{
	autobuf struct buf file = { 0 };
	size_t ends[RECORDS];
	bool torn;

	make_ledger(&file, ends);
	assert_int_equal(read_ledger(file.data, file.len, &torn), RECORDS);
	for (size_t bit = 0; bit < 8 * file.len; bit++) {
		((uint8_t *)file.data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
		assert_int_equal(read_ledger(file.data, file.len, &torn), -1);
		((uint8_t *)file.data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}

static void any_cut_is_a_torn_tail(void **state)
{
	autobuf struct buf file = { 0 };
	size_t ends[RECORDS];
	bool torn;

	make_ledger(&file, ends);
	for (size_t len = 9, whole = 0; len <= file.len; len++) {
		bool at_border = len == ends[whole];

		whole += at_border;
		assert_int_equal(read_ledger(file.data, len, &torn), whole);
		assert_int_equal(torn, !at_border);
	}
}

static void zeros_from_anywhere_to_the_end_are_a_torn_tail(void **state)
{
	autobuf struct buf file = { 0 };
	size_t ends[RECORDS];
	bool torn;

	make_ledger(&file, ends);
	for (size_t kept = 8, whole = 0; kept <= file.len; kept++) {
		char filled[4096] = { 0 };

		whole += kept == ends[whole];
		memcpy(filled, file.data, kept);
		assert_int_equal(read_ledger(filled, sizeof filled, &torn), whole);
		assert_true(torn);
		filled[sizeof filled - 1] = 1;
		assert_int_equal(read_ledger(filled, sizeof filled, &torn), -1);
	}
}

static void a_removed_record_is_damage(void **state)
{
	autobuf struct buf file = { 0 };
	size_t ends[RECORDS];
	bool torn;

	make_ledger(&file, ends);
	memmove(file.data + ends[0], file.data + ends[1], ends[2] - ends[1]);
	assert_int_equal(read_ledger(file.data, ends[0] + ends[2] - ends[1], &torn), -1);
}

UNIT_TESTS(TEST(any_changed_bit_is_damage), TEST(any_cut_is_a_torn_tail),
	   TEST(zeros_from_anywhere_to_the_end_are_a_torn_tail), TEST(a_removed_record_is_damage))
