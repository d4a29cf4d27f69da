// Near the beam a track is a straight line. So the beam is settled first, collisions are then
// found along it, and each track is at last measured against its own.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "unhelix/floating_point.hpp"
#include "unhelix/vertexing.hpp"
#include "vertexing/beam_spot.hpp"

namespace unhelix {
namespace vertexing {
namespace {

/// A stated beam is at least this many mm wide, so that its weight is finite.
constexpr double kLeastWidth = 1e-4;
/// Variances are widened by this factor for the tails of the residuals. Where collisions crowd,
/// some are two: that adds this many mm over the typical gap between them, up to a limit.
constexpr double kLeastWidening = 1.1, kCrowding = 0.3, kMaxWidening = 1.6;
/// A collision of this many tracks that stands alone is a hard one, whose charm and beauty widen
/// its variance in z by this factor too. Amid many, the allowance for crowding covers that.
constexpr std::size_t kHardTracks = 5;
constexpr double kHardWidening = 1.2;
/// Doubt about whose tracks are whose leaves at least this share of the information on z or time.
constexpr double kLeastCertainty = 0.25;
/// The sum of pT squared takes each track's curvature to be this many sigmas greater than measured.
constexpr double kPtSigmas = 2;
/// In the fits for impact parameters a track has its full weight up to this chi2.
constexpr double kFullWeightChi2 = 12;
/// A track that no collision lists is given to the hardest, or to one of this many on either side.
constexpr std::ptrdiff_t kNearby = 6;
/// Such a track may be of charm or beauty, and then misses its collision by about this many mm.
constexpr double kHeavyFlavourMiss = 0.2;

/// The collisions, the beam that they are constrained to, and the beam at its likeliest.
struct Settled {
  Findings found;
  Beam beam;
  Beam likeliest = beam;  ///< It differs if these very collisions had to tell where the beam is.
};

Settled in_stated_beam(const std::vector<Line>& lines, Beam beam, Isa isa) {
  beam.width = std::max(beam.width, kLeastWidth);
  // Only a crowd of collisions can show that the beam's centre is not where it was said to be.
  const Beam seen = beam_from_d0({&lines, 1}, beam);
  if (std::hypot(seen.x - beam.x, seen.y - beam.y) > std::max(beam.width, kNarrowWidth)) {
    Findings found = fit_collisions(lines, {seen.x, seen.y, beam.width}, isa);
    if (is_crowded(found.fits)) return {std::move(found), {seen.x, seen.y, beam.width}};
  }
  return {fit_collisions(lines, beam, isa), beam};
}

Settled in_unknown_beam(const std::vector<Line>& lines, Isa isa) {
  if (auto made = survey({&lines, 1}, isa)) return {std::move(made->events[0]), made->beam};
  const auto [likeliest, constraint] = guess_beam(lines, isa);
  // So few collisions tell a width only roughly, and the search must not lose those further out.
  Beam searched = likeliest;
  if (searched.width > kNarrowWidth) searched.width = std::max(searched.width, kUnknownWidth);
  return {fit_collisions(lines, searched, isa), constraint, likeliest};
}

double widening_of(const std::vector<Fit>& fits) {
  if (!is_crowded(fits)) return kLeastWidening;
  std::vector<double> gaps;
  for (std::size_t i = 1; i < fits.size(); ++i) gaps.push_back(fits[i].z - fits[i - 1].z);
  return std::min(kLeastWidening + kCrowding / std::abs(quantile(gaps, 0.5)), kMaxWidening);
}

/// A pT that is hardly measured, as of a short forward track, must not make a collision the
/// hardest.
double sum_pt2(const Fit& fit, const Findings& found, const FittedTracks& tracks) {
  double sum = 0;
  for (const Member& member : fit.members) {
    const Line& line = found.lines[member.line];
    const double sigma =
        std::sqrt(tracks.covariance[25 * line.track + 24] * (1 + square(line.slope)));
    sum += 1 / square(1 / double(line.pt) + kPtSigmas * sigma);
  }
  return sum;
}

/// Writes the collisions, the hardest first, and then each track's impact parameters.
class Writer {
 public:
  Writer(const Settled& settled, Collisions& out)
      : found_(settled.found),
        beam_(settled.beam),
        widening_(widening_of(found_.fits)),
        out_(out) {}

  void add(const Fit& fit, double hardness) {
    const auto [offset, covariance] = placed(fit);
    const Vector<3> position = offset + Vector<3>{{found_.beam.x, found_.beam.y, fit.z}};
    double chi2 = 0;
    for (const Member& member : fit.members) {
      chi2 += Constraint(found_.lines[member.line], found_.beam, fit.z).chi2(offset);
      out_.tracks.push_back(found_.lines[member.line].track);
      out_.weights.push_back(member.chance);
    }
    out_.offsets.push_back(std::int32_t(out_.tracks.size()));
    append(out_.position, position);
    append(out_.covariance, covariance);
    out_.chi2.push_back(chi2);
    out_.sum_pt2.push_back(hardness);
    out_.time.push_back(fit.time());
    const double certain =
        std::max(fit.time_information - fit.time_doubt, kLeastCertainty * fit.time_information);
    out_.sigma_time.push_back(certain > 0 ? std::sqrt(kLeastWidening / certain) : fit.time());

    const auto row = std::int32_t(written_.size());
    written_.push_back({fit.z, offset, covariance});
    add_impacts(fit, row);
  }

  /// Give each line that no collision has claimed to the likeliest.
  void add_strays(const std::vector<Line>& lines) {
    if (written_.empty()) return;
    std::vector<std::int32_t> by_z(written_.size());
    std::iota(by_z.begin(), by_z.end(), 0);
    const auto z_of = [&](std::int32_t row) { return written_[row].z; };
    std::ranges::stable_sort(by_z, {}, z_of);
    for (const Line& line : lines) {
      if (out_.collision[line.track] >= 0) continue;
      const double z = line.z0 - line.z0_from(beam_.x, beam_.y);
      const double miss = line.d0 - line.d0_from(beam_.x, beam_.y);
      const double variance =
          line.var_z0 + (square(miss) + square(kHeavyFlavourMiss)) * (1 + square(line.slope));
      const auto density = [&](std::int32_t row) {
        double value = out_.sum_pt2[row] / square(1 + square(z - z_of(row)) / variance);
        if (line.is_timed() && !std::isnan(out_.time[row])) {
          value *= closeness(square(line.t - out_.time[row]) / line.var_t);
        }
        return value;
      };
      const auto above = std::ranges::lower_bound(by_z, z, {}, z_of) - by_z.begin();
      std::int32_t best = 0;
      double most = density(0);
      for (auto i = std::max(above - kNearby, std::ptrdiff_t{0});
           i < std::min(above + kNearby, std::ssize(by_z)); ++i) {
        if (const double value = density(by_z[i]); value > most) most = value, best = by_z[i];
      }
      add_impact(line, best, written_[best]);
    }
  }

 private:
  struct Place {
    double z;
    Vector<3> offset;  ///< From the centre of the beam that was searched, at `z`.
    Matrix<3, 3> covariance;
  };

  std::pair<Vector<3>, Matrix<3, 3>> placed(const Fit& fit) const {
    Matrix<3, 3> covariance = fit.covariance(beam_.width);
    const Vector<3> centre{{beam_.x - found_.beam.x, beam_.y - found_.beam.y, 0}};
    const Vector<3> offset = covariance * (fit.pull + 1 / square(beam_.width) * centre);
    covariance = widening_ * covariance;
    if (fit.members.size() >= kHardTracks) covariance(2, 2) *= z_widening_;
    covariance(2, 2) /= std::max(1 - fit.doubt * covariance(2, 2), kLeastCertainty);
    return {offset, covariance};
  }

  /// Measure each line against its collision as the other lines alone place it. Student's weights
  /// would favour the others that agree with it, so these fits weigh down only the far tails.
  void add_impacts(const Fit& fit, std::int32_t row) {
    const Vector<3>& offset = written_[row].offset;
    const auto add_to = [&](Fit& sum, const Member& member, double sign) {
      const Constraint c(found_.lines[member.line], found_.beam, fit.z);
      const double weight =
          member.chance * kFullWeightChi2 / std::max(c.chi2(offset), kFullWeightChi2);
      const Matrix<3, 2> weighted = c.gradient.transposed() * (sign * weight * c.weight);
      sum.information += weighted * c.gradient, sum.pull += weighted * c.residual;
    };
    std::vector<Member> all = fit.members;
    all.insert(all.end(), fit.bystanders.begin(), fit.bystanders.end());
    Fit whole;
    for (const Member& member : all) add_to(whole, member, 1);
    for (const Member& member : all) {
      Fit others = whole;
      add_to(others, member, -1);
      const auto [without, covariance] = placed(others);
      add_impact(found_.lines[member.line], row, {fit.z, without, covariance});
    }
  }

  void add_impact(const Line& line, std::int32_t row, const Place& place) {
    const Constraint c(line, found_.beam, place.z);
    const Vector<2> left = c.residual - c.gradient * place.offset;
    const Matrix<2, 2> spread = c.gradient * place.covariance * c.gradient.transposed();
    out_.collision[line.track] = row;
    const std::array values{left[0], left[1], std::sqrt(line.var_d0 + std::abs(spread(0, 0))),
                            std::sqrt(line.var_z0 + std::abs(spread(1, 1)))};
    std::ranges::copy(values, &out_.impact[4 * line.track]);
  }

  const Findings& found_;
  const Beam beam_;
  const double widening_;
  const double z_widening_ = is_crowded(found_.fits) ? 1 : kHardWidening;
  Collisions& out_;
  std::vector<Place> written_;
};

}  // namespace
}  // namespace vertexing

using namespace vertexing;

Collisions find_collisions(const FittedTracks& tracks, Isa isa, const std::optional<Beam>& beam) {
  const QuietFloatingPoint quiet;
  const std::vector<Line> lines = lines_of(tracks);
  Settled settled = beam ? in_stated_beam(lines, *beam, isa) : in_unknown_beam(lines, isa);
  const Findings& found = settled.found;
  if (!is_crowded(found.fits)) drop_decays(settled.found, settled.likeliest.width);

  Collisions out;
  out.beam = settled.likeliest;
  out.collision.assign(tracks.size(), -1);
  out.impact.assign(4 * tracks.size(), std::numeric_limits<double>::quiet_NaN());
  std::vector<std::pair<double, const Fit*>> ranked;
  for (const Fit& fit : found.fits) ranked.emplace_back(sum_pt2(fit, found, tracks), &fit);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.first; });
  Writer writer(settled, out);
  for (const auto& [hardness, fit] : ranked) writer.add(*fit, hardness);
  writer.add_strays(lines);
  return out;
}

std::optional<Beam> measure_beam(std::span<const FittedTracks> events, Isa isa) {
  const QuietFloatingPoint quiet;
  std::vector<std::vector<Line>> lines;
  for (const FittedTracks& tracks : events) lines.push_back(lines_of(tracks));
  const std::optional<Survey> made = survey(lines, isa);
  return made ? std::optional(made->beam) : std::nullopt;
}

}  // namespace unhelix
