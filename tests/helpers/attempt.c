/* attempt NAME [ARGUMENT...] */
#include "tests/helpers/attempts.h"

int main(int argc, char **argv)
{
	attempt_and_exit(argv + 1);
}
