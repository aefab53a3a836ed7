/* Puts a file of the source tree into the program, as a string. List it in meson.build. */
#pragma once

#include "embedded.h"

#define EMBED(name, path) \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
	extern const char(name)[] __attribute__((visibility("hidden")))
