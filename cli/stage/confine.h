#pragma once

#include "proto/stage.h"

/* Landlock has no say in modes, owners and times, so only what must set them has those calls. */
enum {
	NEEDS_TO_COPY = 1 << 0,   /* sets them, on files that it can open */
	NEEDS_TO_REMOVE = 1 << 1, /* opens up a folder that a jail has locked, to empty it */
};

/* Such an operation is given the workspace's checkpoints, and no stage. */
static inline bool uses_checkpoints(enum stage_operation operation)
{
	return operation >= STAGE_CHECKPOINT && operation <= STAGE_FORGET;
}

/* Gives up all but the files that `order` names. */
int confine_stage(enum stage_operation operation, const struct stage_order *order, unsigned needs,
		  struct error *err);
