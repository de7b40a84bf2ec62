#pragma once

#include <sys/types.h>

uid_t AIBinder_getCallingUid();
