#pragma once

#include <sluice/permit.hpp>

#include <boost/asio/any_io_executor.hpp>

namespace sluice::detail {

class limiter_core;

// A place in a limiter that is held for work which may yet turn out not to exist, such as a client that has gone again.
// The wait for one is never refused, evicted or shed, and nothing is counted until it is used.
class SLUICE_DECL reservation {
public:
    reservation() noexcept = default;
    reservation(std::shared_ptr<limiter_core> core, std::size_t lane) noexcept : core_(std::move(core)), lane_(lane) {}
    reservation(reservation&&) noexcept = default;
    ~reservation();

    // The executor of the place: on an io_pool, the loop that had the fewest. The limiter must still exist.
    boost::asio::any_io_executor executor() const;

    // Each of these uses the place up. They work after shutdown(), but after shutdown_now() the task is destroyed unrun
    // and the permit is empty.
    void run(task t);
    permit to_permit();

private:
    std::shared_ptr<limiter_core> core_;
    std::size_t lane_ = 0;
};

// Returns a job whose value is a reservation. It fails with errc::shut_down when the limiter is shut down, and can be
// cancelled.
SLUICE_DECL job_ptr reserve_place(limiter_core& core);

} // namespace sluice::detail
