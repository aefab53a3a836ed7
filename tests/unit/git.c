#include "common/git.h"
#include "tests/unit/unit.h"

static void drops_credentials_from_a_config(void **state)
{
	autobuf struct buf clean = { 0 };

	assert_true(
		git_config_without_secrets("[http]\n\tExtraHeader = AUTHORIZATION: basic eA==\n"
					   "[remote \"o\"]\n\turl = https://u:p@ss@h.invalid/a@b\n"
					   "[url \"https://token@h.invalid/\"]",
					   &clean));
	assert_string_equal(clean.data, "[http]\n[remote \"o\"]\n\turl = https://h.invalid/a@b\n"
					"[url \"https://h.invalid/\"]");
}

static void drops_one_behind_a_heading_or_on_several_lines(void **state)
{
	autobuf struct buf clean = { 0 };

	assert_true(git_config_without_secrets(
		"[http \"a]\"] extraheader = x\n\ttoken = one\\\ntwo\n\tkept = 1\n", &clean));
	assert_string_equal(clean.data, "[http \"a]\"] \n\tkept = 1\n");
}

static void leaves_a_plain_config_alone(void **state)
{
	autobuf struct buf clean = { 0 };

	assert_false(git_config_without_secrets(
		"[remote \"o\"]\n\turl = ssh://git@h.invalid/a\n"
		"\tpushurl = git@h.invalid:a\n[user]\n\temail = a@h.invalid\n",
		&clean));
}

UNIT_TESTS(TEST(drops_credentials_from_a_config),
	   TEST(drops_one_behind_a_heading_or_on_several_lines), TEST(leaves_a_plain_config_alone))
