#include "vertexing/beam_spot.hpp"

#include <cmath>
#include <numbers>
#include <set>

namespace unhelix::vertexing {
namespace {

/// Collisions take the tracks that suit the beam, which hides about this much of its width, in mm.
constexpr double kHiddenWidth = 0.0095;
/// The search is repeated if the collisions show the beam to be so many times wider than it seemed.
constexpr double kMisjudged = 1.4;
/// A collision is solid if it has this many tracks. Fewer may meet by chance, or at a decay.
constexpr std::size_t kSolidTracks = 4;
/// It takes this many collisions to measure the beam. In a single event they must be solid.
constexpr std::ptrdiff_t kLeastForWidth = 10;
/// A vertex may be a decay of a collision that lies within this many mm along the beam.
constexpr double kDecayReach = 3;
/// A decay of charm or beauty leaves at most about this many tracks.
constexpr std::size_t kMaxDecayTracks = 8;
/// Tracks of several such decays also meet by chance, within this many mm of a collision that has
/// so many times their number.
constexpr double kSatelliteReach = 1;
constexpr std::size_t kSatelliteRatio = 5;
/// A vertex is one narrow jet if its summed pT is this share of the sum of their sizes.
constexpr double kJetShare = 0.8;
/// Collisions spread over about this many mm along the beam.
constexpr double kBeamLength = 100;
/// Decays are spread evenly in the logarithm of their flight. This many of them are expected for
/// each collision and each factor e of flight, beyond the least flight that shows, in mm.
constexpr double kDecaysPerFold = 0.03, kLeastFlight = 0.1;
/// Tracks that belong to no collision meet by chance. Per cubic mm, there are as many vertices of n
/// tracks as this times their number, to the power of n, but never fewer than the second.
constexpr double kChancePerTrack = 1e-4, kLeastChance = 1e-12;

/// A vertex as its tracks alone place it.
struct Free {
  Vector<3> place;
  std::size_t tracks;
  double by_chance = 0;  ///< The density of such vertices that are neither collisions nor decays.
  Matrix<2, 2> across;   ///< The covariance of x and y.

  Free(const Fit& fit, const Beam& searched) : tracks(fit.members.size()) {
    const Matrix<3, 3> c = fit.covariance(kLooseWidth);
    place = c * fit.pull + Vector<3>{{searched.x, searched.y, fit.z}};
    across = {{c(0, 0), c(0, 1), c(1, 0), c(1, 1)}};
  }

  /// The density of a beam's collisions at this place, per cubic mm.
  double density(const Beam& beam) const {
    const Matrix<2, 2> c = across + square(beam.width) * Matrix<2, 2>{{1, 0, 0, 1}};
    const Vector<2> off{{place[0] - beam.x, place[1] - beam.y}};
    return std::exp(-dot(off, inverse(c) * off) / 2) / kBeamLength /
           (2 * std::numbers::pi * std::sqrt(std::abs(c(0, 0) * c(1, 1) - square(c(0, 1)))));
  }
  double distance(const Free& other) const {
    return std::sqrt(dot(place - other.place, place - other.place));
  }
};

/// The beam that makes the collisions' own positions most likely, from a first guess.
Beam refine(const std::vector<Findings>& events, Beam beam) {
  /// A collision's position along one of the axes of its error ellipse.
  struct Seen {
    Vector<2> axis;
    double position, variance;
  };
  std::vector<Seen> seen;
  for (const Findings& found : events) {
    for (const Fit& fit : found.fits) {
      const Free free(fit, found.beam);
      const Matrix<2, 2>& c = free.across;
      const double angle = std::atan2(2 * c(0, 1), c(0, 0) - c(1, 1)) / 2;
      const double cosine = std::cos(angle), sine = std::sin(angle);
      for (const Vector<2>& axis : {Vector<2>{{cosine, sine}}, Vector<2>{{-sine, cosine}}}) {
        seen.push_back({axis, dot(axis, {{free.place[0], free.place[1]}}), dot(axis, c * axis)});
      }
    }
  }
  for (int step = 0; step < 4; ++step) {
    Matrix<2, 2> information;
    Vector<2> pull;
    double excess = 0, squared_weights = 0;
    for (const auto& [axis, position, variance] : seen) {
      const double expected = variance + square(beam.width), most = 3 * std::sqrt(expected);
      const double miss = std::clamp(position - dot(axis, {{beam.x, beam.y}}), -most, most);
      pull += miss / expected * axis, information += 1 / expected * axis * axis.transposed();
      excess += (square(miss) - variance) / square(expected);
      squared_weights += 1 / square(expected);
    }
    const Vector<2> shift = inverse(information) * pull;
    beam = {beam.x + shift[0], beam.y + shift[1],
            std::sqrt(std::max(excess / squared_weights, 0.) + square(kHiddenWidth))};
  }
  return beam;
}

/// That each vertex is a collision of this beam, or a decay of one that lies nearer to its centre.
double log_likelihood(const std::vector<Free>& vertices, const Beam& beam) {
  std::vector<double> in_beam;
  for (const Free& vertex : vertices) in_beam.push_back(vertex.density(beam));
  double sum = 0;
  for (std::size_t i = 0; i < vertices.size(); ++i) {
    double density = in_beam[i] + vertices[i].by_chance;
    for (std::size_t j = 0; j < vertices.size(); ++j) {
      if (!(in_beam[j] > in_beam[i] + kLeastChance)) continue;
      const double flight = std::max(vertices[i].distance(vertices[j]), kLeastFlight);
      density += kDecaysPerFold / (4 * std::numbers::pi * flight * square(flight));
    }
    sum += std::log(density);
  }
  return sum;
}

bool is_jet(const Fit& fit, const std::vector<Line>& lines) {
  double px = 0, py = 0, sizes = 0;
  for (const Member& member : fit.members) {
    const Line& line = lines[member.line];
    px += line.pt * line.cos_phi, py += line.pt * line.sin_phi, sizes += line.pt;
  }
  return std::hypot(px, py) > kJetShare * sizes;
}

}  // namespace

bool is_crowded(const std::vector<Fit>& fits) {
  const auto is_solid = [](const Fit& fit) { return fit.members.size() >= kSolidTracks; };
  return std::ranges::count_if(fits, is_solid) >= kLeastForWidth;
}

std::optional<Survey> survey(std::span<const std::vector<Line>> events, Isa isa) {
  Survey made{{}, beam_from_d0(events)};
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Beam searched = made.beam;
    std::ptrdiff_t collisions = 0;
    made.events.clear();
    for (const std::vector<Line>& lines : events) {
      Findings& found = made.events.emplace_back(fit_collisions(lines, searched, isa));
      if (!is_crowded(found.fits)) {
        if (events.size() == 1) return {};
        drop_decays(found, searched.width);
      }
      collisions += std::ssize(found.fits);
    }
    if (collisions < kLeastForWidth) return {};
    made.beam = refine(made.events, searched);
    if (made.beam.width <= std::max(kNarrowWidth, kMisjudged * searched.width)) break;
  }
  return made;
}

std::pair<Beam, Beam> guess_beam(const std::vector<Line>& lines, Isa isa) {
  const Beam measured = beam_from_d0({&lines, 1});
  std::vector<Free> vertices;
  std::vector<Line> left = lines;
  const auto look_about = [&](const Beam& beam) {
    const Findings found = fit_collisions(left, beam, isa);
    std::set<std::int32_t> taken;
    for (const Fit& fit : found.fits) {
      vertices.emplace_back(fit, beam);
      for (const Member& member : fit.members) taken.insert(found.lines[member.line].track);
    }
    std::erase_if(left, [&](const Line& line) { return taken.contains(line.track); });
  };
  look_about({measured.x, measured.y, std::max(measured.width, kUnknownWidth)});
  if (std::hypot(measured.x, measured.y) > kUnknownWidth) look_about({0, 0, kUnknownWidth});
  for (Free& vertex : vertices) {
    const double chance = std::clamp(kChancePerTrack * double(left.size()), 0., 1.);
    vertex.by_chance = std::pow(chance, double(vertex.tracks)) + kLeastChance;
  }

  const Beam narrow{0, 0, kWidths.back()};
  std::pair best{narrow, narrow};
  // The narrow beam at the tracks' own line is thought as likely as all the others together.
  double most = log_likelihood(vertices, narrow) + std::log(2. * kWidths.size());
  for (const double width : kWidths) {
    const Beam on_line{0, 0, width}, elsewhere{measured.x, measured.y, width};
    if (const double value = log_likelihood(vertices, on_line); value > most) {
      most = value, best = {on_line, on_line};
    }
    // A centre that these very tracks gave must pay for that choice, and cannot constrain them.
    const double price = 2 * std::log(kLooseWidth / width);
    if (const double value = log_likelihood(vertices, elsewhere) - price; value > most) {
      most = value, best = {elsewhere, {measured.x, measured.y, kLooseWidth}};
    }
  }
  return best;
}

void drop_decays(Findings& found, double beam_width) {
  const auto beside = [&](const Fit& fit) {
    return fit.saving(kLooseWidth) - fit.saving(beam_width);
  };
  std::vector<Fit> kept;
  for (const Fit& fit : found.fits) {
    const bool small = fit.members.size() <= kMaxDecayTracks;
    const bool off_beam = beside(fit) > kLeastChi2Apart, jet = small && is_jet(fit, found.lines);
    const auto is_parent = [&](const Fit& other) {
      if (std::abs(other.z - fit.z) > kDecayReach) return false;
      const bool satellite = small && std::abs(other.z - fit.z) < kSatelliteReach &&
                             other.members.size() >= kSatelliteRatio * fit.members.size();
      if (other.members.size() > fit.members.size()) return off_beam || jet || satellite;
      return off_beam && small && beside(other) < kLeastChi2Apart;
    };
    if (std::ranges::none_of(found.fits, is_parent)) kept.push_back(fit);
  }
  found.fits = std::move(kept);
}

}  // namespace unhelix::vertexing
