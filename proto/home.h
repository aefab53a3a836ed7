/* Where a jail finds the folder that its `home` setting names. */
#pragma once

#define LASTING_HOME "/home/.cli"
