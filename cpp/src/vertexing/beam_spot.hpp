// Where the beam is and how wide, from the collisions that were found about a first guess.
#pragma once

#include <optional>

#include "vertexing/collision_fit.hpp"

namespace unhelix::vertexing {

/// The vertices of an event with few are first sought as in a beam that is this many mm wide.
inline constexpr double kUnknownWidth = 0.3;

/// The collisions of some events, and the beam that they show.
struct Survey {
  std::vector<Findings> events;
  Beam beam;
};

/// Whether the collisions of one event are enough to tell where the beam is and how wide.
bool is_crowded(const std::vector<Fit>& fits);

/// Measure the beam on all these events together, if they have enough collisions.
std::optional<Survey> survey(std::span<const std::vector<Line>> events, Isa isa);

/// The last resort, for an event of few collisions: the beam that best explains its vertices, each
/// as a collision or as a decay of another. The second is the beam to constrain them to.
std::pair<Beam, Beam> guess_beam(const std::vector<Line>& lines, Isa isa);

/// Drop the vertices close to a collision that are rather its charm or beauty: those that lie
/// beside the beam, those that are one narrow jet, and the smallest.
void drop_decays(Findings& found, double beam_width);

}  // namespace unhelix::vertexing
