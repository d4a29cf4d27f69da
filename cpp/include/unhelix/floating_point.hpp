#pragma once

#include <cfenv>

namespace unhelix {

/// While it lives, this thread and those that it starts trap no floating-point exception, and
/// the flags that they raise are dropped. ACTS's sequencer fails a run even on an underflow.
class QuietFloatingPoint {
 public:
  QuietFloatingPoint() { std::feholdexcept(&saved_); }
  ~QuietFloatingPoint() { std::fesetenv(&saved_); }
  QuietFloatingPoint(const QuietFloatingPoint&) = delete;
  QuietFloatingPoint& operator=(const QuietFloatingPoint&) = delete;

 private:
  std::fenv_t saved_;
};

}  // namespace unhelix
