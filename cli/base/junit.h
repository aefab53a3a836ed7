#pragma once

#include "common/junit.h"
