#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace unhelix {

/// Call `work(task, worker)` for each task below `tasks`, on up to `threads` threads.
template <class Work>
void parallel_for(std::size_t tasks, int threads, Work&& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&](int worker) {
    for (std::size_t task; (task = next++) < tasks;) work(task, worker);
  };
  std::vector<std::future<void>> helpers;
  for (int worker = 1; std::size_t(worker) < std::min<std::size_t>(threads, tasks); ++worker) {
    helpers.push_back(std::async(std::launch::async, drain, worker));
  }
  drain(0);
  for (auto& helper : helpers) helper.get();
}

}  // namespace unhelix
