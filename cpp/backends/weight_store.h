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
  // Equal requests get the same bytes for as long as those and their sources last. A store that shares keeps sources
  // alive for that purpose, which suits a model with many plans; one with a single plan is better off letting them go.
  // Small requests lie together in slabs. Only the pages that get used cost memory, but they last as long as any does.
  explicit WeightStore(bool shares, size_t slab_bytes = size_t{32} << 20) : shares_(shares), slab_bytes_(slab_bytes) {}

  // `size` bytes, aligned and followed as a Buffer's are, filled by `fill`. `recipe` must tell apart all the ways in
  // which the same sources may be turned into different bytes.
  Bytes derive(const std::string& recipe, std::span<const Bytes> sources, size_t size,
               FunctionRef<void(std::byte*)> fill);

  // The same for what is kept elsewhere, such as on a device: `make` gives a handle to it, with an owner.
  Bytes hold(const std::string& recipe, std::span<const Bytes> sources, FunctionRef<Bytes()> make);

  // Says that about `bytes` more are coming, so that they can share huge pages.
  void reserve(size_t bytes);

 private:
  struct Entry;
  using Key = std::pair<std::string, std::vector<std::pair<const std::byte*, size_t>>>;

  Bytes allocate(size_t size);
  void remember(Key key, const std::shared_ptr<const Entry>& entry);

  bool shares_;
  size_t slab_bytes_;
  std::map<Key, std::weak_ptr<const Entry>> entries_;
  size_t sweep_at_ = 0;
  Buffer slab_;
  size_t slab_used_ = 0;
  size_t allocated_ = 0;
};

}  // namespace nnshim
