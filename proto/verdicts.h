/* The verdicts on a run: a map from each question's id to its answer. */
#pragma once

#include "proto/schema.h"

#define QUESTION_COUNT 6

extern const struct question_name {
	const char *id, *title;
} question_names[QUESTION_COUNT];

#define VERDICT_FIELDS(F) F(STRING, verdict) F(LIST, evidence) F(STRING, reason)
SCHEMA(verdict, VERDICT_FIELDS);

/* Appends them as cases for common/junit.h. */
void verdicts_to_cases(json_t *verdicts, const char *class, json_t *cases);
