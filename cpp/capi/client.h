// Who is calling, and how much of a shared service it may take.
#pragma once

#include <memory>

#include "base/memory_budget.h"
#include "capi/driver_options.h"

namespace nnshim::capi {

class Client {
 public:
  // An app behind the service has limits by default. A program that loaded the library has only those that it sets.
  static Client calling();

  const Limits& limits() const { return limits_; }

  // While the result lives, the tensors that this thread allocates count against the client.
  MemoryBudget::Scope pay() const;

  // Counts a thread as blocked on a fence while the result lives. Throws if that would leave too few for other apps.
  std::shared_ptr<void> start_waiting() const;

 private:
  struct Account;

  static std::shared_ptr<Account> account_of(uint32_t user);

  Limits limits_;
  bool is_app_ = false;
  std::shared_ptr<Account> account_;  // null if there is nothing to count
};

}  // namespace nnshim::capi
