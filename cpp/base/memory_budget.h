// Lets a front end bound the memory that one of its clients holds, without a limit passed through every layer.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <string>

namespace nnshim {

// A refusal takes the same way out as any failed allocation.
class OverBudget : public std::bad_alloc {
 public:
  explicit OverBudget(std::string reason) : reason_(std::make_shared<std::string>(std::move(reason))) {}

  const char* what() const noexcept override { return reason_->c_str(); }

 private:
  std::shared_ptr<const std::string> reason_;  // copying an exception must not throw
};

class MemoryBudget {
 public:
  // While it lives, each Buffer that this thread makes counts against `budget` until it is freed. Null means no limit.
  class Scope {
   public:
    explicit Scope(std::shared_ptr<MemoryBudget> budget);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    std::shared_ptr<MemoryBudget> budget_;
    const std::shared_ptr<MemoryBudget>* outer_;
  };

  void set_limit(uint64_t bytes) { limit_ = bytes; }

  // These apply to the thread's budget, if it has one, and throw OverBudget.
  // The bytes count for as long as the result lives.
  static std::shared_ptr<void> charge(uint64_t bytes);
  // For memory that is needed later: refuses what would not fit even if all else were freed.
  static void foresee(uint64_t bytes);

 private:
  std::atomic<uint64_t> limit_ = UINT64_MAX;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace nnshim
