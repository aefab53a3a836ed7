#include <stdarg.h>

#include "tool-runner/privsep.h"

void layer_off(struct layer_state *layer, const char *fix, const char *format, ...)
{
	va_list args;

	layer->active = false;
	snprintf(layer->fix, sizeof layer->fix, "%s", fix);
	va_start(args, format);
	vsnprintf(layer->reason, sizeof layer->reason, format, args);
	va_end(args);
}
