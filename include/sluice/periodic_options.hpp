#pragma once

/// \file
/// Settings for a periodic task.

#include <sluice/detail/config.hpp>

namespace sluice {

/// What a fixed-rate task does about runs that are overdue.
enum class missed : unsigned char {
    catch_up, ///< Makes up every one, back to back.
    skip      ///< Runs once for any number of them, and keeps the phase.
};

/// What a periodic task's exception does to the series. Either way it reaches `on_error`.
enum class on_failure : unsigned char {
    stop,      ///< Ends it, and fails its future.
    keep_going ///< Nothing.
};

/// Settings for a periodic task.
struct periodic_options {
    sluice::missed missed = sluice::missed::catch_up;         ///< What to do about overdue runs.
    sluice::on_failure on_failure = sluice::on_failure::stop; ///< What an exception does.
};

} // namespace sluice
