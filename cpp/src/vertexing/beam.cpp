#include "vertexing/beam.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "vertexing/matrix.hpp"

namespace unhelix::vertexing {
namespace {

/// A track with a greater error than this many mm in d0 or z0 says nothing of any collision.
constexpr double kMaxError = 1000;
/// A track passes the beam to no purpose if its error along it is above this many units.
constexpr float kMaxSigma = 5;
/// This share of the tracks comes from no collision that can be found.
constexpr float kBackgroundShare = 0.025f;
/// The beam is measured on this many tracks of each event, those of least error in d0.
constexpr std::size_t kBeamTracks = 384;
/// At most so many are from one slice of so many mm, or one rich collision would pass for the beam.
constexpr std::size_t kPerSlice = 12;
constexpr float kSlice = 4;
/// The centre is first sought with this width in mm, and then closed in on with `kWidths`.
constexpr double kFirstWidth = 2;
/// The density per mm of the d0 of tracks that come from no collision, over the others' number.
constexpr double kStrayDensity = 0.1;
/// The log-likelihood that any other beam must gain. It takes about five tracks.
constexpr double kLeastGain = 20;
/// A track misses the beam if its d0 has a greater chi2. A wide beam's own width is less sure.
constexpr double kMaxD0Chi2 = 16, kMaxWideD0Chi2 = 50;
/// The background is measured on the tracks within so many units along the beam.
constexpr float kBackgroundReach = 20;

/// Returns the log-likelihood of `beam`, and the way to a better centre.
std::pair<double, Vector<2>> judge(const std::vector<Line>& lines, const Beam& beam) {
  Matrix<2, 2> information{{1 / square(kFirstWidth), 0, 0, 1 / square(kFirstWidth)}};
  Vector<2> pull;
  double log_likelihood = 0, product = 1;
  for (const Line& line : lines) {
    const double miss = line.d0 - line.d0_from(beam.x, beam.y);
    const double per_variance = 1 / (line.var_d0 + square(beam.width));
    const double close = closeness(square(miss) * per_variance);
    const double odds =
        kPeakDensity / kStrayDensity * std::sqrt(per_variance) * square(square(close));
    const double weight = odds / (1 + odds) * close * per_variance;
    const Vector<2> normal{{-line.sin_phi, line.cos_phi}};
    information += weight * normal * normal.transposed();
    pull += weight * miss * normal;
    if ((product *= 1 + odds) > 1e200) log_likelihood += std::log(product), product = 1;
  }
  return {log_likelihood + std::log(product), inverse(information) * pull};
}

void keep_best(std::vector<Line>& lines, std::size_t count) {
  if (lines.size() <= count) return;
  std::ranges::nth_element(lines, lines.begin() + std::ptrdiff_t(count), {}, &Line::var_d0);
  lines.resize(count);
}

/// The best lines of one event, from all along the beam.
std::vector<Line> spread_out(std::vector<Line> lines) {
  keep_best(lines, 2 * kBeamTracks);
  const auto slice = [](const Line& line) { return std::floor(line.z0 / kSlice); };
  std::ranges::sort(lines, {},
                    [&](const Line& l) { return std::tuple(slice(l), l.var_d0, l.track); });
  std::vector<Line> spread;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i < kPerSlice || slice(lines[i - kPerSlice]) != slice(lines[i])) spread.push_back(lines[i]);
  }
  keep_best(spread, kBeamTracks);
  return spread;
}

}  // namespace

std::vector<Line> lines_of(const FittedTracks& tracks) {
  std::vector<Line> lines;
  lines.reserve(tracks.size());
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    const float* c = &tracks.covariance[25 * i];
    const bool usable = c[0] > 0 && c[6] < square(kMaxError) && c[0] < square(kMaxError) &&
                        square(c[1]) < double(c[0]) * c[6];
    if (!usable) continue;
    const float growth = std::exp(tracks.eta[i]);
    lines.push_back({std::int32_t(i), std::sin(tracks.phi[i]), std::cos(tracks.phi[i]),
                     0.5f * (growth - 1 / growth), tracks.d0[i], tracks.z0[i], c[0], c[6], c[1],
                     tracks.pt[i]});
    if (!tracks.t0.empty() && tracks.sigma_t0[i] > 0) {
      lines.back().t = tracks.t0[i], lines.back().var_t = float(square(tracks.sigma_t0[i]));
    }
  }
  return lines;
}

Beam beam_from_d0(std::span<const std::vector<Line>> events, const Beam& assumed) {
  std::vector<Line> lines;
  for (const std::vector<Line>& event : events) {
    std::ranges::copy(spread_out(event), std::back_inserter(lines));
  }
  Beam best = assumed, beam{assumed.x, assumed.y, kFirstWidth};
  double most = judge(lines, best).first + kLeastGain;
  for (std::size_t step = 0; step < 2 * (kWidths.size() + 1); ++step) {
    if (step >= 2) beam.width = kWidths[step / 2 - 1];
    const auto [log_likelihood, shift] = judge(lines, beam);
    if (step >= 2 && log_likelihood > most) most = log_likelihood, best = beam;
    beam.x += shift[0], beam.y += shift[1];
  }
  return best;
}

float coarseness(std::span<const Passage> passages) {
  std::vector<float> sigmas;
  for (const Passage& p : passages) sigmas.push_back(p.sigma);
  return sigmas.empty() ? 1 : quantile(sigmas, 0.25) / kFineSigma;
}

std::vector<Peak> peaks_of(std::span<const Passage> passages, float unit, Isa isa) {
  std::vector<Passage> scaled;
  for (const Passage& p : passages) {
    scaled.push_back({p.z / unit, p.sigma / unit, p.background * unit});
  }
  std::vector<Peak> peaks = dispatch(isa, [&](auto tag) { return find_peaks<tag()>(scaled); });
  for (Peak& peak : peaks) peak.z *= unit;
  return peaks;
}

std::vector<Passage> pass_beam(std::vector<Line>& lines, const Beam& beam) {
  struct Entry : Passage {
    std::int32_t line;
  };
  const double max_chi2 = beam.width > kNarrowWidth ? kMaxWideD0Chi2 : kMaxD0Chi2;
  std::vector<Entry> entries;
  entries.reserve(lines.size());
  for (const Line& line : lines) {
    const double miss = line.d0 - line.d0_from(beam.x, beam.y);
    const double per_variance = 1 / (line.var_d0 + square(beam.width));
    const double chi2 = square(miss) * per_variance;
    const double variance =
        line.var_z0 + square(beam.width * line.slope) - square(line.covariance) * per_variance;
    if (!(chi2 < max_chi2 && variance > 0)) continue;
    // Under Student's t, a track that is far off in d0 is likely to be so in z too.
    const double widened = variance * (kFreedom + chi2) / (kFreedom + 1);
    const double z = line.z0 - line.z0_from(beam.x, beam.y) - line.covariance * per_variance * miss;
    entries.push_back(
        {{float(z), float(std::sqrt(widened + 1e-8)), 0}, std::int32_t(&line - &lines[0])});
  }
  const float unit =
      std::max(coarseness(std::vector<Passage>(entries.begin(), entries.end())), 1.f);
  const float reach = kBackgroundReach * unit;
  std::erase_if(entries, [&](const Entry& entry) { return entry.sigma > kMaxSigma * unit; });
  std::ranges::stable_sort(entries, {}, &Entry::z);

  std::vector<Passage> passages;
  std::vector<Line> kept;
  passages.reserve(entries.size()), kept.reserve(entries.size());
  auto low = entries.begin(), high = low;
  for (const Entry& entry : entries) {
    while (low->z < entry.z - reach) ++low;
    while (high != entries.end() && high->z <= entry.z + reach) ++high;
    const float background = kBackgroundShare * float(high - low) / (2 * reach);
    passages.push_back({entry.z, entry.sigma, background});
    kept.push_back(lines[entry.line]);
  }
  lines = std::move(kept);
  return passages;
}

}  // namespace unhelix::vertexing
