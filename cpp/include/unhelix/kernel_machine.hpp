// The mixed sigmoid and Gaussian kernel, and the support-vector machine that sums it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "unhelix/isa.hpp"

namespace unhelix {

/// K(x, y) = (1 - r) tanh(k x.y - delta) + r exp(-gamma |x - y|^2).
struct MixedKernel {
  double r;      ///< share of the Gaussian, 0 to 1
  double k;      ///< slope of the sigmoid
  double delta;  ///< offset of the sigmoid
  double gamma;  ///< 1 / (2 sigma^2) of the Gaussian
};

/// A view of points, stored one after another.
template <class T>
struct Samples {
  const T* values;
  std::size_t size;
  std::size_t features;

  std::span<const T> operator[](std::size_t i) const { return {values + i * features, features}; }
};

/// Fill `out[i * b.size + j]` with K(a[i], b[j]), to double precision.
/// Like all below, throws std::invalid_argument for values that are not finite or absurdly large.
void kernel_matrix(const MixedKernel& kernel, Samples<double> a, Samples<double> b,
                   std::span<double> out, Isa isa = choose_isa());

/// Fill `out[j]` with bias + sum over i of weights[i] K(support[i], x[j]).
///
/// Single precision, which is over twice as fast, serves each point for which its rounding stays
/// well under 1e-4. The choice depends on the machine and on that point alone.
void decision_function(const MixedKernel& kernel, Samples<double> support,
                       std::span<const double> weights, double bias, Samples<double> x,
                       std::span<double> out, Isa isa = choose_isa());

namespace detail {

/// Points that are held still while others stream past them.
template <class T>
struct Centres {
  std::size_t features = 0;
  std::vector<T> values;
  std::vector<T> norms;  ///< squared
  std::vector<T> weights;
};

template <Isa isa>
void fill_matrix(const MixedKernel& kernel, const Centres<double>& centres, Samples<double> x,
                 std::span<double> out);

/// Add the weighted sum of kernels to `out[j]` for each j in `rows`.
template <Isa isa, class T>
void add_kernels(const MixedKernel& kernel, const Centres<T>& centres, Samples<double> x,
                 std::span<const std::size_t> rows, std::span<double> out);

}  // namespace detail
}  // namespace unhelix
