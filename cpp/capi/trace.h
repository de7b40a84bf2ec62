// Markers in atrace's format, which Perfetto shows as nested slices on the thread that wrote them.
#pragma once

#include <string>

#include "base/text.h"

namespace nnshim::capi {

// For one compilation or execution, so that a trace that starts or stops meanwhile leaves no slice open.
class Trace {
 public:
  // Writes nothing if `file` is empty, if no trace is being recorded, or if the file cannot be opened.
  explicit Trace(const std::string& file) : fd_(file.empty() ? -1 : open_if_wanted(file)) {}
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  bool is_on() const { return fd_ >= 0; }

  // Lasts from its construction to its destruction.
  class Slice {
   public:
    template <class... Parts>
    explicit Slice(const Trace& trace, const Parts&... name) : trace_(trace) {
      if (trace.is_on()) trace.begin(str(name...));
    }
    ~Slice() {
      if (trace_.is_on()) trace_.end();
    }
    Slice(const Slice&) = delete;
    Slice& operator=(const Slice&) = delete;

   private:
    const Trace& trace_;
  };

 private:
  static int open_if_wanted(const std::string& file);
  void begin(const std::string& name) const;
  void end() const noexcept;

  int fd_;
};

}  // namespace nnshim::capi
