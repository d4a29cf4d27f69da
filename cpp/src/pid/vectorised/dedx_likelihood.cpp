// A track's likelihood at every speed at once is a sum of table rows, four for each hit.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <tuple>
#include <utility>

#include "physics/constants.hpp"
#include "simd/simd.hpp"
#include "unhelix/dedx.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

constexpr int kNodes = SpeedGrid::kNodes, kRow = ResponseTable::kRow;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
/// Fall of the log-likelihood at a one-sided 95% limit.
constexpr float kLimitFall = 1.353f;
/// These keep a probability within the range of a float.
constexpr double kLeastPrior = 1e-15;
constexpr float kMostMisfit = 150;
/// The squared standard deviations of a p-value of 1e-5, beyond which a track is not that species.
constexpr float kRejectedMisfit = 19.5f;
/// The relative error of a speed counts from where it moves a slow track's ionisation by 1%, and up
/// to where three points no longer sample it.
constexpr double kLeastSpeedError = 0.005, kMostSpeedError = 0.1;

struct Place {
  int index;
  float fraction;
};

Place locate(const ResponseTable::Axis& axis, double value) {
  const float logarithm = std::log(static_cast<float>(std::clamp(value, 1e-30, 1e30)));
  const float place =
      std::clamp((logarithm - axis.first) / axis.step, 0.0f, static_cast<float>(axis.size - 1));
  const int index = std::min(static_cast<int>(place), axis.size - 2);
  return {index, place - static_cast<float>(index)};
}

/// The four rows around a hit: two neighbours at each of two path lengths.
struct Cell {
  const float *shorter, *longer;
  float weights[4];
  bool has_neighbours;  ///< there are rows of lower and of higher ionisation
};

Cell find_cell(const ResponseTable& table, double charge, double path, bool saturated) {
  const Place p = locate(table.path, path), q = locate(table.ionisation, charge / path);
  const int path_row = (saturated ? table.path.size : 0) + p.index;
  const float* shorter = table.rows + (path_row * table.ionisation.size + q.index) * kRow;
  const float a = p.fraction, b = q.fraction;
  return {shorter,
          shorter + table.ionisation.size * kRow,
          {(1 - a) * (1 - b), (1 - a) * b, a * (1 - b), a * b},
          q.index > 0 && q.index < table.ionisation.size - 2};
}

/// A track's log-likelihood and summed normal score against speed.
class Curve {
 public:
  int hits = 0, saturated_hits = 0;

  /// A particle of charge z leaves what one of unit charge leaves on a path z^2 times as long.
  Curve(std::span<const ResponseTable> tables, const ChargedHits& in, std::size_t track,
        double charge) {
    const auto end = static_cast<std::size_t>(in.offsets[track + 1]);
    for (auto k = static_cast<std::size_t>(in.offsets[track]); k < end;) {
      // Locate a few hits before adding any, so that their logarithms overlap in the CPU.
      Cell cells[kBatch];
      int count = 0;
      for (; k < end && count < kBatch; ++k) {
        if (!is_measured(in.charge[k]) || !is_measured(in.path[k])) continue;
        const bool saturated = !in.saturated.empty() && in.saturated[k] != 0;
        const ResponseTable& table = tables[in.table.empty() ? 0 : in.table[k]];
        cells[count++] = find_cell(table, in.charge[k], in.path[k] * charge * charge, saturated);
        saturated_hits += saturated;
      }
      add(cells, count);
      hits += count;
    }
    top_ = sums_[highest(kNodes)];
  }

  /// The highest log-likelihood at any speed.
  float top() const { return top_; }

  float log_likelihood(double node) const { return cubic(sums_, node); }
  float n_sigma(double node) const {
    return cubic(sums_ + kNodes, node) / std::sqrt(static_cast<float>(hits));
  }

  /// The likeliest speed below the ionisation minimum, as a node.
  double best_node() const {
    const int best = highest(SpeedGrid::kMinimumNode + 1);
    if (best == 0 || best == SpeedGrid::kMinimumNode) return best;
    const float rise = sums_[best] - sums_[best - 1], fall = sums_[best] - sums_[best + 1];
    return best + 0.5 * (rise - fall) / (rise + fall + 1e-12);
  }

  /// The highest speed that the hits allow at 95% confidence, as a node; -1 if there is none.
  double limit_node() const {
    const float level = top_ - kLimitFall;
    int node = kNodes - 1;
    while (sums_[node] < level) --node;
    if (node >= SpeedGrid::kMinimumNode) return -1;
    return node + (sums_[node] - level) / (sums_[node] - sums_[node + 1]);
  }

 private:
  static constexpr int kBatch = 16;

  void add(const Cell* cells, int count) {
    constexpr int block = std::min(kRow / kLanes, 8);  // vectors that stay in registers
    for (int first = 0; first < kRow; first += block * kLanes) {
      Floats sums[block];
      for (int v = 0; v < block; ++v) sums[v] = load(sums_ + first + v * kLanes);
      for (const Cell& cell : std::span(cells, cells + count)) {
        for (int v = 0, i = first; v < block; ++v, i += kLanes) {
          const float *a = cell.shorter + i, *b = cell.longer + i, *w = cell.weights;
          sums[v] +=
              (load(a) * w[0] + load(a + kRow) * w[1]) + (load(b) * w[2] + load(b + kRow) * w[3]);
        }
      }
      for (int v = 0; v < block; ++v) store(sums_ + first + v * kLanes, sums[v]);
    }
  }

  /// The first node with the highest likelihood among the `count` slowest.
  int highest(int count) const {
    Ints index{};
    for (int lane = 0; lane < kLanes; ++lane) index[lane] = lane;
    Floats top = load(sums_);
    Ints top_index = index;
    for (int i = kLanes; i < count; i += kLanes) {
      const Ints higher = (load(sums_ + i) > top) & (index + i < count);
      top = higher ? load(sums_ + i) : top;
      top_index = higher ? index + i : top_index;
    }
    float value = top[0];
    for (int lane = 1; lane < kLanes; ++lane) value = std::max(value, top[lane]);
    const Ints candidates = top == value ? top_index : splat(kNodes);
    int best = kNodes;
    for (int lane = 0; lane < kLanes; ++lane) best = std::min<int>(best, candidates[lane]);
    return best;
  }

  /// Catmull-Rom interpolation: exact for the parabola of a Gaussian likelihood.
  static float cubic(const float* values, double node) {
    const int i = std::min(static_cast<int>(node), kNodes - 2);
    const auto t = static_cast<float>(node - i);
    const float a = values[std::max(i - 1, 0)], b = values[i], c = values[i + 1];
    const float d = values[std::min(i + 2, kNodes - 1)];
    return b + 0.5f * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
  }

  alignas(64) float sums_[kRow] = {};
  float top_;
};

/// A track's rigidity at its hits, from that of a fit which allowed for a pion's energy loss.
class Momentum {
 public:
  Momentum(const Hypotheses& in, std::size_t track)
      : fitted_(std::min(in.momentum[track], 1e12)),
        matter_(in.matter.empty() ? 0 : in.matter[track]),
        pion_loss_(loss(fitted_ / kPionMass)) {
    if (!in.momentum_error.empty() && is_measured(in.momentum_error[track])) {
      error_ = std::min(in.momentum_error[track] / fitted_, 1e3);
    }
  }

  /// The relative error of the curvature.
  double error() const { return error_; }

  /// That error at this speed. A fit that made up for a pion's energy loss also took the track to
  /// scatter as a pion, and scattering goes as 1 / beta.
  double error(double beta_gamma) const {
    if (matter_ == 0) return error_;
    const double speed = std::max(beta_gamma, SpeedGrid::kSlowest), pion = kPionMass / fitted_;
    return error_ * std::sqrt(std::max((1 + 1 / (speed * speed)) / (1 + pion * pion), 1.0));
  }

  /// The mass of a particle that had this speed and charge.
  double mass(double beta_gamma, double charge) const {
    const double missed = std::max(charge * loss(beta_gamma) - pion_loss_, 0.0);
    return charge * (fitted_ + std::min(missed, fitted_)) / beta_gamma;
  }

  /// The speed of a particle of this mass and charge, by one step of Newton's method.
  double beta_gamma(double mass, double charge) const {
    const double fitted = fitted_ * charge / mass, own_loss = charge * loss(fitted);
    if (own_loss <= pion_loss_) return fitted;
    const double slope = 2 * kLossPower * own_loss / (fitted_ * (1 + fitted * fitted));
    return (fitted_ + (own_loss - pion_loss_) / (1 + slope)) * charge / mass;
  }

 private:
  /// Bethe's dp/dx in light materials is near 1.5 MeV cm^2/g times (1 / beta^2)^1.3.
  static constexpr double kLeastLoss = 1.5e-3, kLossPower = 1.3;

  double loss(double beta_gamma) const {
    if (matter_ == 0) return 0;
    const double speed = std::max(beta_gamma, SpeedGrid::kSlowest);
    return matter_ * kLeastLoss * std::pow(1 + 1 / (speed * speed), kLossPower);
  }

  double fitted_, matter_, pion_loss_, error_ = 0;
};

/// The log-likelihood and n-sigma at a speed that has this relative error.
std::pair<float, float> at_speed(const Curve& curve, double beta_gamma, double error) {
  const double node = SpeedGrid::node(beta_gamma);
  const float here = curve.log_likelihood(node), n_sigma = curve.n_sigma(node);
  if (error < kLeastSpeedError * (1 + beta_gamma * beta_gamma)) return {here, n_sigma};
  // Gauss and Hermite's rule of three points.
  const double reach = 1 + std::numbers::sqrt3 * std::min(error, kMostSpeedError);
  const double slow = SpeedGrid::node(beta_gamma / reach),
               fast = SpeedGrid::node(beta_gamma * reach);
  const float slower = curve.log_likelihood(slow), faster = curve.log_likelihood(fast);
  const float top = std::max({here, slower, faster});
  const float sum = 4 * std::exp(here - top) + std::exp(slower - top) + std::exp(faster - top);
  const float slope =
      (curve.n_sigma(fast) - curve.n_sigma(slow)) / (2 * std::numbers::sqrt3_v<float>);
  return {top + std::log(sum / 6), n_sigma / std::sqrt(1 + slope * slope)};
}

/// The least mass for which speed and curvature together lie within the 95% limit; 0 if the track
/// may be relativistic.
double least_mass(const Curve& curve, const Momentum& momentum, double charge, double best) {
  constexpr int steps = 8;
  const double limit = curve.limit_node();
  if (limit < 0) return 0;
  double least = momentum.mass(SpeedGrid::beta_gamma(std::max(limit, best)), charge);
  for (int step = 1; step <= steps && momentum.error() > 0; ++step) {
    // Steps that are even around the ellipse of the two errors.
    const double node = limit + (best - limit) * (step * step) / (steps * steps);
    const double spare = std::max(kLimitFall - curve.top() + curve.log_likelihood(node), 0.0f);
    const double curvature = 1 + momentum.error() * std::sqrt(2 * spare);
    least = std::min(least, momentum.mass(SpeedGrid::beta_gamma(node), charge) / curvature);
  }
  return least;
}

void measure_mass(const Curve& curve, const Momentum& momentum, double charge, std::size_t track,
                  const Identities& out) {
  out.mass[track] = kNaN;
  out.mass_lower[track] = 0;
  if (curve.limit_node() < 0) return;
  const double best = curve.best_node();
  out.mass_lower[track] = static_cast<float>(least_mass(curve, momentum, charge, best));
  if (best > 0 && curve.saturated_hits < curve.hits) {
    out.mass[track] = static_cast<float>(momentum.mass(SpeedGrid::beta_gamma(best), charge));
  }
}

/// Turn a track's priors, which stand in `out.probability`, into its probabilities.
void weigh(std::size_t track, const Identities& out) {
  const std::size_t tracks = out.mass.size(), end = out.probability.size();
  float top = std::numeric_limits<float>::lowest(), sum = 0;
  for (std::size_t i = track; i < end; i += tracks) {
    if (out.probability[i] > 0) top = std::max(top, out.log_likelihood[i]);
  }
  for (std::size_t i = track; i < end; i += tracks) {
    if (out.probability[i] == 0) continue;
    sum += out.probability[i] *= std::exp(out.log_likelihood[i] - top);
  }
  for (std::size_t i = track; i < end && sum > 0; i += tracks) out.probability[i] /= sum;
}

void leave_unknown(std::size_t track, const Identities& out) {
  out.mass[track] = out.mass_lower[track] = out.p_value[track] = kNaN;
  for (std::size_t i = track; i < out.probability.size(); i += out.mass.size()) {
    out.log_likelihood[i] = out.probability[i] = out.n_sigma[i] = kNaN;
  }
}

void identify_track(std::span<const ResponseTable> tables, const ChargedHits& hits,
                    const Hypotheses& in, std::size_t track, const Identities& out) {
  const Curve unit(tables, hits, track, 1);
  out.hits[track] = unit.hits;
  out.saturated_hits[track] = unit.saturated_hits;
  if (unit.hits == 0 || !is_measured(in.momentum[track])) return leave_unknown(track, out);

  const std::size_t tracks = in.momentum.size(), kinds = in.masses.size();
  const double* priors = in.priors.data() + (in.priors.size() == kinds ? 0 : track * kinds);
  const Momentum momentum(in, track);
  float least_misfit = std::numeric_limits<float>::max();
  std::optional<Curve> other;
  for (std::size_t h = 0, i = track; h < kinds; ++h, i += tracks) {
    const double charge = in.charges[h];
    const Curve& curve = charge == 1 ? unit : other.emplace(tables, hits, track, charge);
    const double speed = momentum.beta_gamma(in.masses[h], charge);
    std::tie(out.log_likelihood[i], out.n_sigma[i]) = at_speed(curve, speed, momentum.error(speed));
    // In variances: the charge is off on the whole, or another speed explains it better.
    const float misfit =
        std::max(out.n_sigma[i] * out.n_sigma[i], 2 * (curve.top() - out.log_likelihood[i]));
    if (priors[h] > 0) least_misfit = std::min(least_misfit, misfit);
    const bool possible = priors[h] > 0 && misfit < kRejectedMisfit;
    out.probability[i] = possible ? static_cast<float>(std::max(priors[h], kLeastPrior)) : 0;
  }
  out.p_value[track] = std::erfc(std::sqrt(std::min(least_misfit, kMostMisfit) / 2));
  weigh(track, out);

  double charge = 1;
  for (std::size_t h = 0; h < kinds; ++h) {
    if (out.probability[h * tracks + track] > 0.5f) charge = in.charges[h];
  }
  const Curve& curve = charge == 1 ? unit : other.emplace(tables, hits, track, charge);
  measure_mass(curve, momentum, charge, track, out);
}

/// The log-likelihood at one speed in the rows of a cell, or in those `offset` ionisations higher.
float in_cell(const Cell& cell, double node, int offset) {
  const int slower = std::min(static_cast<int>(node), kNodes - 2);
  const auto at = [&](int speed) {
    const float *a = cell.shorter + offset * kRow + speed, *b = cell.longer + offset * kRow + speed;
    const float* w = cell.weights;
    return a[0] * w[0] + a[kRow] * w[1] + b[0] * w[2] + b[kRow] * w[3];
  };
  const float low = at(slower);
  return low + (at(slower + 1) - low) * static_cast<float>(node - slower);
}

void find_slopes(std::span<const ResponseTable> tables, const ChargedHits& hits,
                 const Hypotheses& in, std::size_t track, const HitSlopes& out) {
  const Momentum momentum(in, track);
  const auto end = static_cast<std::size_t>(hits.offsets[track + 1]);
  for (std::size_t h = 0; h < in.masses.size(); ++h) {
    const double charge = in.charges[h];
    const double node = SpeedGrid::node(momentum.beta_gamma(in.masses[h], charge));
    for (auto k = static_cast<std::size_t>(hits.offsets[track]); k < end; ++k) {
      if (!is_measured(hits.charge[k]) || !is_measured(hits.path[k])) continue;
      const bool saturated = !hits.saturated.empty() && hits.saturated[k] != 0;
      const ResponseTable& table = tables[hits.table.empty() ? 0 : hits.table[k]];
      const Cell cell = find_cell(table, hits.charge[k], hits.path[k] * charge * charge, saturated);
      if (!cell.has_neighbours) continue;
      const float here = in_cell(cell, node, 0), step = table.ionisation.step;
      const float below = in_cell(cell, node, -1) - here, above = in_cell(cell, node, 1) - here;
      const std::size_t i = h * hits.charge.size() + k;
      out.shift[i] = (below - above) / (2 * step);
      out.variance[i] = (std::exp(below) + std::exp(above) - 2) / (2 * step * step);
      out.inverse[i] = saturated ? 0 : std::exp(-here);
    }
  }
}

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

template <>
void unhelix::identify<unhelix::UNHELIX_ISA::kIsa>(std::span<const ResponseTable> tables,
                                                   const ChargedHits& hits,
                                                   const Hypotheses& hypotheses,
                                                   const Identities& out) {
  for (std::size_t track = 0; track < hypotheses.momentum.size(); ++track) {
    if (track % 256 == 0) check_interrupt();
    UNHELIX_ISA::identify_track(tables, hits, hypotheses, track, out);
  }
}

template <>
void unhelix::hit_slopes<unhelix::UNHELIX_ISA::kIsa>(std::span<const ResponseTable> tables,
                                                     const ChargedHits& hits,
                                                     const Hypotheses& hypotheses,
                                                     const HitSlopes& out) {
  for (const auto& column : {out.shift, out.variance, out.inverse}) std::ranges::fill(column, 0.0f);
  for (std::size_t track = 0; track < hypotheses.momentum.size(); ++track) {
    if (!is_measured(hypotheses.momentum[track])) continue;
    UNHELIX_ISA::find_slopes(tables, hits, hypotheses, track, out);
  }
}
