#include <sluice/detail/reservation.hpp>

#include "limiter/limiter_core.hpp"
#include "limiter/permit_job.hpp"

namespace sluice::detail {

void reservation_job::destroy_callable() noexcept {
    core->stop_waiting(*this);
}

job_ptr limiter_core::reserve() {
    const boost::intrusive_ptr<reservation_job> j(new reservation_job(shared_from_this()));
    locked_call lock(*this);
    if (state_ != run_state::running) {
        lock.unlock();
        j->cancel(errc::shut_down, false);
        lock.lock();
        return j;
    }
    j->sequence = slots_.accepted();
    reservations_.push(*j);
    dispatch(lock);
    return j;
}

void limiter_core::stop_waiting(reservation_job& j) noexcept {
    const lock_type lock(lock_);
    if (j.is_linked())
        reservations_.remove(j); // not the last reference: the canceller has one
}

void limiter_core::refuse_reservations() noexcept {
    for (lock_type lock(lock_); !reservations_.empty(); lock.lock()) {
        const auto j = reservations_.remove(reservations_.front());
        lock.unlock();
        j->cancel(errc::shut_down, false);
    }
}

void limiter_core::grant_reservation(lock_type& lock, time_point now) noexcept {
    { // if the wait has just been cancelled, the reservation's destructor takes the lock
        const auto j = reservations_.remove(reservations_.front());
        reservation held(j->core, slots_.take_slot(now).lane);
        ++reserved_;
        lock.unlock();
        if (j->start()) {
            j->store(std::move(held));
            j->finish();
        }
    }
    lock.lock();
}

bool limiter_core::use_reservation(std::size_t lane, task& t) {
    parts_.entrance.prepare(t, {});
    auto entry = std::make_unique<limiter_entry>(t);
    locked_call lock(*this);
    if (state_ >= run_state::stop || !slots_.add_with_slot(std::move(entry), t, *this, lane))
        return false;
    --reserved_;
    dispatch(lock);
    return true;
}

void limiter_core::cancel_reservation(std::size_t lane) noexcept {
    locked_call lock(*this);
    --reserved_;
    slots_.release(slots_.reserved(lane));
    follow_up(lock);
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
    run(to_first_task(*j));
    return permit_job::await(*j);
}

job_ptr reserve_place(limiter_core& core) {
    return core.reserve();
}

} // namespace sluice::detail
