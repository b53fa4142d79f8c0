// Submitters that wait for room, first come first served. While there are any, the queue's door is closed.

#include "service/service_core.hpp"

namespace sluice::detail {

job_ptr service_core::join_line(task t, bool is_async) {
    const auto keep = pin(); // the task may run, and its waiter destroy the service, before this returns
    const boost::intrusive_ptr<place> p(new place);
    errc why = try_admit(t);
    p->work = std::move(t);
    if (why == errc::queue_full) {
        const job_ptr waiting(job_in(p->work));
        p->service = keep;
        p->is_async = is_async;
        lock_type lock(mutex_);
        if (!is_async || async_waiters_ < max_waiters_) {
            async_waiters_ += is_async;
            intrusive_ptr_add_ref(p.get());
            line_.push_back(*p);
            publish();
            serve_line(lock); // whoever has made room since the refusal saw no line
            lock.unlock();
            if (waiting) {
                intrusive_ptr_add_ref(p.get());
                waiting->attach(*p);
            }
            return p;
        }
    }
    conclude(*p, why);
    return p;
}

void service_core::wait_in_line(task& t, duration patience) {
    const auto keep = pin();
    const job_ptr j = join_line(std::move(t), false);
    auto& p = static_cast<place&>(*j);
    errc if_still_waiting = errc::queue_full;
    std::exception_ptr interruption;
    try {
        wait_for(p, milestone::finished, deadline_after(patience));
    } catch (...) {
        interruption = std::current_exception();
        if_still_waiting = errc::cancelled;
    }
    leave_line(p, if_still_waiting);
    wait_until_finished(p);
    if (!p.succeeded())
        std::rethrow_exception(interruption ? interruption : refusal(p.error()));
}

void service_core::place::interrupt(bool) noexcept {
    if (const auto core = service.lock())
        core->leave_line(*this, errc::cancelled);
}

void service_core::place::wake() noexcept {
    const job_ptr attached(this, false);
    interrupt(true);
}

void service_core::leave_line(place& p, errc why) noexcept {
    lock_type lock(mutex_);
    if (&p == being_served_) {
        p.leaves_for = why;
    } else if (p.is_linked()) {
        dismiss(lock, p, why);
        serve_line(lock);
    }
}

void service_core::serve_line(lock_type& lock) noexcept {
    while (!line_.empty()) {
        if (being_served_) { // by a thread that has released the lock to start a worker
            serve_again_ = true;
            return;
        }
        place& p = line_.front();
        being_served_ = &p;
        serve_again_ = false;
        errc why = errc::queue_full;
        std::exception_ptr error;
        try {
            why = admit(lock, p.work, true);
        } catch (...) { // no memory, or a custom queue threw
            error = std::current_exception();
            p.leaves_for = errc::queue_full;
        }
        being_served_ = nullptr;
        if (why != errc::queue_full || p.leaves_for != errc{})
            dismiss(lock, p, why == errc::queue_full ? p.leaves_for : why);
        else if (!serve_again_)
            return;
        if (error) {
            lock.unlock();
            report(std::move(error));
            lock.lock();
        }
    }
}

void service_core::dismiss(lock_type& lock, place& p, errc why) noexcept {
    line_.erase(line_.iterator_to(p));
    async_waiters_ -= p.is_async;
    publish();
    lock.unlock();
    conclude(p, why);
    intrusive_ptr_release(&p);
    lock.lock();
}

void service_core::conclude(place& p, errc why) noexcept {
    if (const job* j = p.work ? job_in(p.work) : nullptr; j && why != errc{} && j->reached(milestone::decided)) {
        count_unqueued(tally_of_lost(j->error()));
        why = {}; // its future has the news
    } else if (why == errc::cancelled) {
        count_unqueued(cancelled_);
        explain(job_in(p.work), why);
    } else if (why != errc{}) {
        refuse(p.work, why);
    }
    p.work = {};
    if (why == errc{})
        signal(p);
    else
        p.cancel(why, false);
}

void service_core::made_room() noexcept {
    if (has_line_.load()) {
        lock_type lock(mutex_);
        serve_line(lock);
    }
}

void service_core::shed_load() noexcept {
    if (tracks_load_) {
        --load_;
        made_room();
    }
}

} // namespace sluice::detail
