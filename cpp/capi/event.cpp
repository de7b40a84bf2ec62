#include "capi/event.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "capi/guard.h"

using namespace nnshim;
using namespace nnshim::capi;

namespace {

int duplicate(int fd) {
  // Above 0, which Android takes for "no fence".
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 1);
  if (copy < 0) {
    const ErrorKind kind = errno == EBADF ? ErrorKind::kInvalid : ErrorKind::kSystem;
    fail(kind, "descriptor ", fd, " cannot be duplicated: ", last_system_error());
  }
  return copy;
}

// Gives up early if a signal arrives. Throws if the fence fails.
bool signals_within(int fence, std::chrono::milliseconds timeout) {
  pollfd request{.fd = fence, .events = POLLIN, .revents = 0};
  const int ready = poll(&request, 1, static_cast<int>(timeout.count()));
  if (ready < 0 && errno != EINTR && errno != EAGAIN)
    fail(ErrorKind::kSystem, "waiting for a fence failed: ", last_system_error());
  if (ready <= 0) return false;
  if ((request.revents & POLLIN) == 0 || (request.revents & POLLERR) != 0)
    fail(ErrorKind::kSystem, "a fence ended in an error");
  return true;
}

}  // namespace

ANeuralNetworksEvent::ANeuralNetworksEvent(int fence) : fence_(duplicate(fence)) {}

ANeuralNetworksEvent::~ANeuralNetworksEvent() {
  if (result_.valid()) result_.wait();
  if (fence_ >= 0) close(fence_);
}

bool ANeuralNetworksEvent::ends_within(uint64_t timeout, Clock::time_point start) const {
  // A longer wait is made of several, since a clock cannot hold every timeout.
  constexpr uint64_t kLongestWait = std::chrono::nanoseconds(std::chrono::hours(1)).count();
  while (true) {
    const uint64_t left = timeout - std::min(timeout, nanoseconds_since(start));
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::nanoseconds(std::min(left, kLongestWait)));
    // Threads may wait at once, each on a copy of its own.
    const bool ended =
        fence_ >= 0 ? signals_within(fence_, wait)
                    : !result_.valid() || std::shared_future(result_).wait_for(wait) == std::future_status::ready;
    if (ended || left == 0) return ended;
  }
}

int ANeuralNetworksEvent::wait() const {
  ends_within(UINT64_MAX, Clock::now());
  return result_.valid() ? std::shared_future(result_).get() : ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksEvent::duplicate_fence() const { return fence_ < 0 ? -1 : duplicate(fence_); }

int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, ANeuralNetworksEvent** event) {
  return create(event, [&] {
    require(fd > 0, fd, " is not a fence's descriptor");
    return ANeuralNetworksEvent(fd);
  });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* fd) {
  return guard([&] {
    need(fd, "fd") = -1;
    *fd = need(event, "event").duplicate_fence();
    // Not logged: Android's shim asks after every fenced execution, and reads this as "already finished".
    return *fd < 0 ? ANEURALNETWORKS_BAD_DATA : ANEURALNETWORKS_NO_ERROR;
  });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  return guard([&] { return need(event, "event").wait(); });
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) { delete event; }
