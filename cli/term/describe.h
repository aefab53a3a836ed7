/* Records in a line of words each, for the user and for the model. Nothing here is escaped. */
#pragma once

#include "common/value.h"

/* Starts the answer to a tool call that the agent refused. */
#define NOT_RUN "The tool call was not run"

void describe_request(struct buf *out, json_t *record);
/* With all else that someone who approves it should see, on lines of its own. */
void describe_whole_request(struct buf *out, json_t *record);
/* From a decision. */
void describe_rewrite(struct buf *out, json_t *record);
void describe_result(struct buf *out, json_t *record);
void describe_denial(struct buf *out, json_t *record);
void describe_leak(struct buf *out, json_t *record);
/* What a run used and changed, from its end record. */
void describe_totals(struct buf *out, json_t *record);
