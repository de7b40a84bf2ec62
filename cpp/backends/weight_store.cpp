#include "backends/weight_store.h"

#include <algorithm>

#include "base/interrupt.h"
#include "base/math.h"
#include "base/text.h"

namespace nnshim {
namespace {

constexpr size_t kSmallSlab = size_t{16} << 10;
constexpr size_t kLargeSlabsFrom = size_t{256} << 10;

}  // namespace

struct WeightStore::Entry {
  Bytes data;
  // A source's address stands for its contents only while its owner lives.
  std::vector<std::weak_ptr<const void>> source_owners;
  std::vector<Bytes> kept_sources;

  bool is_current() const {
    return std::none_of(source_owners.begin(), source_owners.end(), [](const auto& owner) { return owner.expired(); });
  }
};

Bytes WeightStore::derive(const std::string& recipe, std::span<const Bytes> sources, size_t size,
                          FunctionRef<void(std::byte*)> fill) {
  return hold(str(size, " ", recipe), sources, [&] {
    Bytes data = allocate(size);
    fill(const_cast<std::byte*>(data.data()));
    return data;
  });
}

Bytes WeightStore::hold(const std::string& recipe, std::span<const Bytes> sources, FunctionRef<Bytes()> make) {
  poll_interrupt();
  Key key{recipe, {}};
  for (const Bytes& source : sources) key.second.emplace_back(source.data(), source.size());
  if (const auto found = entries_.find(key); found != entries_.end()) {
    const auto entry = found->second.lock();
    if (entry && entry->is_current()) return {entry->data.data(), entry->data.size(), entry};
  }

  const auto entry = std::make_shared<Entry>();
  entry->data = make();
  for (const Bytes& source : sources) {
    if (source.size() > 0) entry->source_owners.push_back(source.owner());
  }
  if (shares_) entry->kept_sources.assign(sources.begin(), sources.end());
  remember(std::move(key), entry);
  return {entry->data.data(), entry->data.size(), entry};
}

void WeightStore::reserve(size_t bytes) {
  if (bytes <= slab_.size() - slab_used_) return;
  slab_ = Buffer(round_up(bytes, Buffer::kAlignment));
  slab_used_ = 0;
}

Bytes WeightStore::allocate(size_t size) {
  const size_t padded = round_up(std::max<size_t>(size, 1), Buffer::kAlignment);
  allocated_ += padded;
  if (padded > slab_.size() - slab_used_) {
    // Where plans come and go, one that stays would pin a whole slab.
    const size_t slab_size = shares_ ? 0 : allocated_ < kLargeSlabsFrom ? kSmallSlab : slab_bytes_;
    if (padded > slab_size / 2) return Buffer(size).bytes();
    reserve(slab_size);
  }
  slab_used_ += padded;
  return slab_.bytes().slice(slab_used_ - padded, size);
}

void WeightStore::remember(Key key, const std::shared_ptr<const Entry>& entry) {
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& known) { return known.second.expired(); });
    sweep_at_ = 2 * entries_.size() + 64;
  }
  entries_.insert_or_assign(std::move(key), entry);
}

}  // namespace nnshim
