// Holds what is made from a model's constants: copies, folded values and packed weights.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/function_ref.h"

namespace nnshim {

// Not thread-safe: a compilation builds one plan at a time.
class WeightStore {
 public:
  // A store that shares gives equal requests the same bytes for as long as a plan holds them, and keeps their sources
  // alive that long. That suits a model with many plans; one with a single plan is better off letting sources go.
  explicit WeightStore(bool shares) : shares_(shares) {}

  // `size` bytes, aligned and followed as a Buffer's are, filled by `fill`. `recipe` must tell apart all the ways in
  // which the same sources may be turned into different bytes.
  Bytes derive(const std::string& recipe, std::span<const Bytes> sources, size_t size,
               FunctionRef<void(std::byte*)> fill);

  // Says that about `bytes` more are coming, so that they can share huge pages.
  void reserve(size_t bytes);

 private:
  struct Entry;
  using Key = std::pair<std::string, std::vector<std::pair<const std::byte*, size_t>>>;

  bool shares_;
  std::map<Key, std::weak_ptr<const Entry>> entries_;
  size_t sweep_at_ = 0;
  Buffer slab_;
  size_t slab_used_ = 0;
};

}  // namespace nnshim
