#pragma once

#include "capi/sl_table.h"

struct NnApiSLDriverImplFL5 {
  struct {
    int64_t implFeatureLevel;
  } base;
#define DECLARE_SLOT(function) decltype(&::function) function;
  NNSHIM_FOR_EACH_SLOT(DECLARE_SLOT)
#undef DECLARE_SLOT
};
