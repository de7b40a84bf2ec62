#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace nnshim {

// Lends each run an object that an earlier run has warmed up. It takes no lock, so it is safe across fork.
template <class T>
class Recycler {
  struct GiveBack {
    Recycler* recycler;

    void operator()(T* object) const {
      for (std::atomic<T*>& place : recycler->idle_) {
        T* empty = nullptr;
        if (place.compare_exchange_strong(empty, object, std::memory_order_release)) return;
      }
      delete object;
    }
  };

 public:
  using Loan = std::unique_ptr<T, GiveBack>;

  Recycler() = default;
  ~Recycler() {
    for (std::atomic<T*>& place : idle_) delete place.load();
  }
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;

  Loan borrow() {
    for (std::atomic<T*>& place : idle_) {
      if (place.load(std::memory_order_relaxed) == nullptr) continue;
      if (T* object = place.exchange(nullptr, std::memory_order_acquire)) return {object, {this}};
    }
    return {new T(), {this}};
  }

 private:
  static constexpr size_t kMaxIdle = 16;

  std::array<std::atomic<T*>, kMaxIdle> idle_{};
};

}  // namespace nnshim
