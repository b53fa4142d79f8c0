#pragma once

#include "metrics/histogram_recorder.hpp"

#include <sluice/monitoring.hpp>

namespace sluice::detail {

// One thread at a time records; any may read.
struct timing_recorders {
    template <class Total>
    void add_to(Total& total) const {
        queue_wait.add_to(total.queue_wait);
        run_time.add_to(total.run_time);
    }

    histogram_recorder queue_wait;
    histogram_recorder run_time;
};

} // namespace sluice::detail
