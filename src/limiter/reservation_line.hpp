#pragma once

#include <sluice/detail/callable_job.hpp>
#include <sluice/detail/reservation.hpp>

#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// A wait for a reservation.
struct reservation_job final : value_job<reservation>, boost::intrusive::list_base_hook<> {
    explicit reservation_job(std::shared_ptr<limiter_core> owner) noexcept : core(std::move(owner)) {}

    void destroy_callable() noexcept override;

    const std::shared_ptr<limiter_core> core;
    std::uint64_t sequence = 0; // its turn among the tasks
};

// Those waits, first come first served. It holds a reference to each, and has no lock.
class reservation_line {
public:
    bool empty() const noexcept { return jobs_.empty(); }
    reservation_job& front() noexcept { return jobs_.front(); }

    void push(reservation_job& j) noexcept {
        intrusive_ptr_add_ref(&j);
        jobs_.push_back(j);
    }

    boost::intrusive_ptr<reservation_job> remove(reservation_job& j) noexcept {
        jobs_.erase(jobs_.iterator_to(j));
        return {&j, false};
    }

private:
    boost::intrusive::list<reservation_job, boost::intrusive::constant_time_size<false>> jobs_;
};

} // namespace sluice::detail
