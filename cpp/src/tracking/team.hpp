// Threads that share the tasks of one event.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace unhelix {

/// A seeding step lasts about a millisecond, less than a new thread takes to reach an idle core. So
/// the threads live on, and poll for a moment before they sleep.
class Team {
 public:
  using Work = std::function<void(std::size_t task, int member)>;

  /// The caller is member 0, and `size - 1` threads join it.
  explicit Team(int size);
  ~Team();

  /// Do each task below `tasks`, and return when all are done. If one throws, or the caller is
  /// interrupted, those not yet begun are skipped.
  void run(std::size_t tasks, const Work& work);

 private:
  struct Job;
  struct Board;
  /// The threads own it too and are never joined, so that a forked process, which lacks them,
  /// neither waits for them nor misses them.
  std::shared_ptr<Board> board_;
};

}  // namespace unhelix
