#pragma once

#include <nnshim/NeuralNetworks.h>

#include <memory>

#include "nnapi/model.h"

struct ANeuralNetworksModel {
 public:
  // Each throws unless the model is in that state. One that failed to finish is in neither.
  nnshim::nnapi::Model& editable();
  std::shared_ptr<const nnshim::nnapi::Model> finished() const;

  void finish();

 private:
  std::shared_ptr<nnshim::nnapi::Model> model_ = std::make_shared<nnshim::nnapi::Model>();
  bool closed_ = false;
};
