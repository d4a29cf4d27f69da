// Where a seeding step is worth its time.
#pragma once

#include "tracking/resolution/event_statistics.hpp"

namespace unhelix {

/// A bit for each bin of the middle layer in which the expected tracks pay for the doublets that
/// would be tested. Later steps are for the few tracks that the `first` could not meet. How few
/// depends on this event's holes, and what they cost depends on how crowded it is.
std::uint32_t worthwhile_bins(const Search& search, const EventStatistics& statistics,
                              const LayerTriplets& triplets, bool first);

}  // namespace unhelix
