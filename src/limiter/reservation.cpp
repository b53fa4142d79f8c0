#include "limiter/limiter_core.hpp"

namespace sluice::detail {

// A wait for a reservation. It is in the limiter's list, which holds a reference to it, until it is granted or
// cancelled.
struct limiter_core::reservation_job final : value_job<reservation>, boost::intrusive::list_base_hook<> {
    explicit reservation_job(std::shared_ptr<limiter_core> owner) noexcept : core(std::move(owner)) {}

    void destroy_callable() noexcept override {
        const std::lock_guard lock(core->mutex_);
        if (is_linked()) {
            core->reservations_.erase(core->reservations_.iterator_to(*this));
            intrusive_ptr_release(this); // not the last: the canceller has one
        }
    }

    const std::shared_ptr<limiter_core> core;
    std::uint64_t sequence = 0; // its turn among the tasks
};

job_ptr limiter_core::reserve() {
    const boost::intrusive_ptr<reservation_job> j(new reservation_job(shared_from_this()));
    lock_type lock(mutex_);
    if (state_ != run_state::running) {
        lock.unlock();
        j->cancel(errc::shut_down, false);
        return j;
    }
    j->sequence = places_.accepted();
    intrusive_ptr_add_ref(j.get());
    reservations_.push_back(*j);
    dispatch(lock);
    return j;
}

boost::intrusive_ptr<limiter_core::reservation_job> limiter_core::first_reservation() noexcept {
    auto& first = static_cast<reservation_job&>(reservations_.front());
    reservations_.pop_front();
    return {&first, false};
}

void limiter_core::refuse_reservations() noexcept {
    for (lock_type lock(mutex_); !reservations_.empty(); lock.lock()) {
        const auto j = first_reservation();
        lock.unlock();
        j->cancel(errc::shut_down, false);
    }
}

// Gives out the free places. Reservations and tasks take their turns in the order in which they came.
void limiter_core::grant(lock_type& lock) noexcept {
    while (state_ < run_state::stop) {
        const time_point now = rate_time();
        if (!has_reservation_due(now)) {
            if (!places_.grant_next(now))
                return;
            continue;
        }
        {
            const auto j = first_reservation();
            reservation held(j->core, places_.take_place(now).lane);
            ++reserved_;
            lock.unlock();
            if (j->start()) {
                j->store(std::move(held));
                j->finish();
            }
        }
        lock.lock();
    }
}

bool limiter_core::has_reservation_due(time_point now) noexcept {
    return !reservations_.empty() && state_ == run_state::running && places_.has_free_place(now) &&
           !places_.has_older_claim(static_cast<reservation_job&>(reservations_.front()).sequence);
}

bool limiter_core::use_reservation(std::size_t lane, task& t) {
    parts_.entrance.prepare(t, {});
    auto entry = std::make_unique<limiter_entry>(t);
    lock_type lock(mutex_);
    if (state_ >= run_state::stop || !places_.add_placed(std::move(entry), t, *this, lane))
        return false;
    --reserved_;
    follow_up(std::move(lock));
    return true;
}

void limiter_core::cancel_reservation(std::size_t lane) noexcept {
    lock_type lock(mutex_);
    --reserved_;
    places_.release(places_.reserved(lane));
    follow_up(std::move(lock));
}

reservation::~reservation() {
    if (core_)
        core_->cancel_reservation(lane_);
}

boost::asio::any_io_executor reservation::executor() const {
    return core_->executor(lane_);
}

void reservation::run(task t) {
    if (core_->use_reservation(lane_, t))
        core_.reset();
}

permit reservation::to_permit() {
    const boost::intrusive_ptr<permit_job> j(new permit_job);
    const auto ticket = j->make_ticket();
    run(to_task(j));
    return permit_job::await(*ticket);
}

job_ptr reserve_place(limiter_core& core) {
    return core.reserve();
}

void report_to(limiter_core& core, std::exception_ptr error) noexcept {
    core.report(std::move(error));
}

} // namespace sluice::detail
