#include "cli/remote/checkout.h"
