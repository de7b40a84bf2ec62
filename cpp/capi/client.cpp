#include "capi/client.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "capi/guard.h"
#include "capi/platform.h"

namespace nnshim::capi {
namespace {

// android/service.cpp has 32 binder threads, so 8 are never waiting.
constexpr int kMostWaitsOfOneApp = 8;
constexpr int kMostWaitsOfAllApps = 24;

std::atomic<int> waits_of_all_apps = 0;

Limits default_limits_of_apps() {
  static const uint64_t installed = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return {.memory_bytes = std::min(installed / 4, uint64_t{2} << 30), .fence_nanoseconds = 10'000'000'000};
}

// Adds one to `waits` for as long as the result lives.
std::shared_ptr<void> count_wait(std::atomic<int>& waits, int most, const char* whose, std::shared_ptr<void> owner) {
  const int earlier = waits++;
  std::shared_ptr<void> counted(&waits, [owner = std::move(owner)](std::atomic<int>* count) { --*count; });
  // RESOURCE_EXHAUSTED_TRANSIENT would say it better, but aborts the shim.
  if (earlier >= most) refuse(ANEURALNETWORKS_OP_FAILED, most, " executions of ", whose, " already wait for fences");
  return counted;
}

}  // namespace

struct Client::Account {
  MemoryBudget memory;
  std::atomic<int> waits = 0;
};

Client Client::calling() {
  const std::optional<uint32_t> app = platform::calling_app();
  Client client;
  client.is_app_ = app.has_value();
  client.limits_ = chosen_limits(app ? default_limits_of_apps() : Limits());
  if (app || client.limits_.memory_bytes != Limits::kNone) {
    client.account_ = account_of(app ? *app : getuid());
    client.account_->memory.set_limit(client.limits_.memory_bytes);
  }
  return client;
}

// An account lasts as long as anything counts against it.
std::shared_ptr<Client::Account> Client::account_of(uint32_t user) {
  static std::mutex mutex;
  static auto& accounts = *new std::map<uint32_t, std::weak_ptr<Account>>();  // threads may outlive main()
  const std::lock_guard lock(mutex);
  if (auto account = accounts[user].lock()) return account;
  std::erase_if(accounts, [](const auto& entry) { return entry.second.expired(); });
  auto account = std::make_shared<Account>();
  accounts[user] = account;
  return account;
}

MemoryBudget::Scope Client::pay() const {
  return MemoryBudget::Scope({account_, account_ ? &account_->memory : nullptr});
}

std::shared_ptr<void> Client::start_waiting() const {
  if (!is_app_) return nullptr;
  return count_wait(waits_of_all_apps, kMostWaitsOfAllApps, "all apps",
                    count_wait(account_->waits, kMostWaitsOfOneApp, "this app", account_));
}

}  // namespace nnshim::capi
