#include "capi/event.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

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

void wait_for_fence(int fd) {
  pollfd request{.fd = fd, .events = POLLIN, .revents = 0};
  while (poll(&request, 1, /*timeout=*/-1) < 0) {
    if (errno != EINTR && errno != EAGAIN)
      fail(ErrorKind::kSystem, "waiting for a fence failed: ", last_system_error());
  }
  if ((request.revents & POLLIN) == 0 || (request.revents & POLLERR) != 0)
    fail(ErrorKind::kSystem, "a fence ended in an error");
}

}  // namespace

ANeuralNetworksEvent::ANeuralNetworksEvent(int fence) : fence_(duplicate(fence)) {}

ANeuralNetworksEvent::~ANeuralNetworksEvent() {
  if (result_.valid()) result_.wait();
  if (fence_ >= 0) close(fence_);
}

int ANeuralNetworksEvent::wait() const {
  if (fence_ >= 0) wait_for_fence(fence_);
  // Threads may wait at once, each on a copy of its own.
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
