#include "cli/surfaces/wrap/observe.h"
int observe_tools(struct desk *desk, json_t *tools, struct error *err)
{
	return 0;
}
void observe_answers(struct desk *desk, json_t *answers)
{
}
void observe_calls(struct desk *desk, json_t *calls)
{
}
