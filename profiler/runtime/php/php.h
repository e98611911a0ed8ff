// PHP: the frames of the Zend engine, interpreted or compiled by opcache's JIT.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime php_runtime;
