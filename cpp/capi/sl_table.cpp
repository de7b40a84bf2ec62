#include "capi/sl_table.h"

NnApiSLDriverImpl* ANeuralNetworks_getSLDriverImpl() {
#define NNSHIM_FILL_SLOT(function) function,
  static NnApiSLDriverImpl table{ANEURALNETWORKS_FEATURE_LEVEL_8, NNSHIM_FOR_EACH_SLOT(NNSHIM_FILL_SLOT)};
#undef NNSHIM_FILL_SLOT
  return &table;
}
