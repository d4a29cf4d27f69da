// The network that turns a candidate's evidence into its probability.
#include "simd/lanes.hpp"
#include "tracking/resolution/odds_weights.hpp"
#include "tracking/resolution/probability.hpp"

namespace unhelix {

template <>
float probability<UNHELIX_ISA::kIsa>(const Evidence& inputs) {
  using namespace UNHELIX_ISA;
  using namespace odds_weights;
  constexpr int kHidden = std::size(kHiddenBias), kVectors = kHidden / kLanes;
  static_assert(std::size(kInput) == std::tuple_size_v<Evidence> && kHidden % 16 == 0);
  Floats hidden[kVectors];
  for (int v = 0; v < kVectors; ++v) hidden[v] = load(kHiddenBias + v * kLanes);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (int v = 0; v < kVectors; ++v) hidden[v] += inputs[i] * load(kInput[i] + v * kLanes);
  }
  float terms[kHidden];
  for (int v = 0; v < kVectors; ++v) {
    store(terms + v * kLanes, at_least(hidden[v], 0) * load(kOutput + v * kLanes));
  }
  // The order of the sum is the same at every width.
  std::array<float, 4> sums{};
  for (int j = 0; j < kHidden; j += 4) {
    for (int k = 0; k < 4; ++k) sums[k] += terms[j + k];
  }
  return logistic(kOutputBias + (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

}  // namespace unhelix
