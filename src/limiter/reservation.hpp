#pragma once

#include <sluice/detail/callable_job.hpp>
#include <sluice/permit.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// A place in a limiter that is held for work which may yet turn out not to exist, such as a client that has gone again.
// The wait for one is never refused, evicted or shed, and nothing is counted until it is used.
class reservation {
public:
    // Returns a job whose value is a reservation. It fails with errc::shut_down when the limiter is shut down, and can
    // be cancelled.
    static job_ptr request(dispatcher& limiter);
    reservation(std::shared_ptr<dispatcher> limiter, std::size_t lane) noexcept
        : limiter_(std::move(limiter)), lane_(lane) {}
    reservation(reservation&&) noexcept = default;
    ~reservation();

    // The executor of the place: on an io_pool, the loop that had the fewest. The limiter must still exist.
    boost::asio::any_io_executor executor() const;

    // Each of these uses the place up. They work after shutdown(), but after shutdown_now() the task is destroyed unrun
    // and the permit is empty.
    void run(task t);
    permit to_permit();

private:
    std::shared_ptr<dispatcher> limiter_; // null once the place has been used
    std::size_t lane_ = 0;
};

// A wait for a reservation.
struct reservation_job final : value_job<reservation>, boost::intrusive::list_base_hook<> {
    explicit reservation_job(std::shared_ptr<dispatcher> owner) noexcept : limiter(std::move(owner)) {}
    void destroy_callable() noexcept override;

    const std::shared_ptr<dispatcher> limiter;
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
