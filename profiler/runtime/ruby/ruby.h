// Ruby's own interpreter, CRuby, with or without YJIT.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime ruby_runtime;
