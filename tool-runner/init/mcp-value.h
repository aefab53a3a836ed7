/* What an MCP server answers, as the values that mcp.call gives. An error names what was sent. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Appends the tools of one result of tools/list to `tools`. */
int mcp_add_tools(json_t *tools, json_t *page, struct error *err);
/* From the result of tools/call. */
int mcp_value_of_call(json_t *result, json_t **value, struct error *err);
/* Appends a progress notification as a short line, such as "3/10 indexing". */
void mcp_describe_progress(struct buf *line, json_t *params);
