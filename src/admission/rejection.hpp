#pragma once

#include "admission/task_store.hpp"

#include <sluice/reject.hpp>

namespace sluice::detail {

// A service's rejection handler: one of sluice::reject, or the user's.
class rejection {
public:
    // Throws std::invalid_argument if the user's is empty.
    rejection(service_parts& service, rejection_policy policy);

    // For a task that has been refused with `v`.
    void handle(task& t, verdict v);
    bool may_block() const noexcept;

private:
    void run_in_caller(task& t);
    verdict retry_briefly(task& t, verdict v);
    void wait_in_line(task& t, verdict v, duration patience);
    verdict displace_oldest(task& t, verdict v);

    service_parts& service_;
    const rejection_policy policy_;
};

} // namespace sluice::detail
