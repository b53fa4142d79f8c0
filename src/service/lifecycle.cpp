#include "service/service_core.hpp"

namespace sluice::detail {
namespace {

// Ends when the service terminates, the grace period passes or the wait is cancelled, whichever starts it first.
class drain_job final : public job, private job_waiter {
public:
    explicit drain_job(std::weak_ptr<service_core> service) noexcept
        : job_waiter(milestone::finished), service_(std::move(service)) {}

    void await(job& termination) noexcept {
        intrusive_ptr_add_ref(this);
        termination.attach(*this);
    }

    void end(bool force) noexcept {
        if (!start())
            return;
        const auto service = service_.lock();
        report_.clean = !service || service->state() == run_state::terminated;
        try {
            if (!report_.clean && force)
                report_.dropped = service->shutdown_now(&report_.still_running).size();
            else if (!report_.clean)
                report_.still_running = service->roster().running_labels();
        } catch (...) {
            service->report(std::current_exception());
        }
        complete();
    }

private:
    void wake() noexcept override {
        const job_ptr waiting(this, false);
        end(false);
    }

    void interrupt(bool) noexcept override { end(false); }
    void* result() noexcept override { return &report_; }

    std::weak_ptr<service_core> service_;
    drain_report report_;
};

} // namespace

void service_core::advance(lock_type& lock, run_state to) noexcept {
    rules_.state = std::max(rules_.state, to);
    publish();
    lot().wake_all();
    serve_line(lock);
}

void service_core::try_terminate(lock_type& lock) noexcept {
    if (rules_.state == run_state::shutdown && abandoning_.load() && without_task_ == alive_ && tasks_->empty())
        advance(lock, run_state::stop);
    // A completion is queued before its work ends, so the count is read first.
    const bool is_over = rules_.state == run_state::stop ||
                         (rules_.state == run_state::shutdown && !outstanding().any() && continuations_.empty());
    if (!is_over || alive_ != 0 || !tasks_->empty())
        return;
    rules_.state = run_state::tidying;
    publish();
    lock.unlock();
    release_idle_waiters();
    signal(*termination_);
    lock.lock();
}

void service_core::shutdown() noexcept {
    if (annex_)
        annex_->on_shutdown();
    lock_type lock(mutex_);
    advance(lock, run_state::shutdown);
    if (rules_.workers == 0 && rules_.starts_for_continuation() && !continuations_.empty())
        start_worker(lock, nullptr); // none could start when they came
    try_terminate(lock);
}

// The steps that need memory come before the stop, so a failure leaves a service that is merely shut down.
std::vector<task> service_core::shutdown_now(std::vector<std::string>* still_running) {
    std::vector<task> left;
    lock_type lock(mutex_);
    ++alive_; // holds off termination, and with it the destructor
    advance(lock, run_state::shutdown);
    lock.unlock();
    const on_exit finish([this] {
        lock_type again(mutex_);
        --alive_;
        try_terminate(again);
    });
    try {
        if (still_running)
            *still_running = roster_.running_labels();
        left.reserve(tasks_->size());
        if (annex_)
            annex_->hand_back(left);
    } catch (...) {
        shutdown();
        throw;
    }
    const auto scheduled = std::ssize(left);

    lock.lock();
    advance(lock, run_state::stop);
    lock.unlock();
    for (closure c{}; tasks_->pop_if_any(c); ++drained_)
        left.push_back(adopt(c));
    std::rotate(left.begin(), left.begin() + scheduled, left.end());
    for (task& t : left)
        explain(job_in(t), errc::shut_down);
    stop_.request_stop();
    return left;
}

job_ptr service_core::drain(duration grace) {
    const boost::intrusive_ptr<drain_job> j(new drain_job(pin()));
    if (grace.count() > 0 && grace != duration::never()) // first, as it can fail
        alarms_->set(*j, deadline_after(grace), [](job& late) { static_cast<drain_job&>(late).end(true); });
    shutdown();
    j->await(*termination_);
    if (grace.count() <= 0)
        j->end(true);
    return j;
}

void service_core::note_no_task(service_worker& w) noexcept {
    if (w.saw_no_task || !tasks_->empty())
        return;
    lock_type lock(mutex_);
    w.saw_no_task = true;
    ++without_task_;
    try_terminate(lock);
}

void service_core::end_threads() noexcept {
    auto* const self = static_cast<service_worker*>(orphan_this_worker());
    if (job_frame::holds(*termination_) || (self && !self->counted) || is_starting_here())
        fail(name(), "a service cannot be destroyed by its own on_terminated, on_thread_stop or thread_factory");
    lock_type lock(mutex_);
    advance(lock, run_state::shutdown);
    abandoning_.store(true); // only now that the door is closed can a worker conclude that no task will come
    lot().wake_all();
    if (self) {
        // This may be the only worker: it does its share here, and then the service ends without it.
        lock.unlock();
        while (state() == run_state::shutdown && !tasks_->empty()) {
            if (closure c{}; take(*self, c))
                run(*self, c);
        }
        lock.lock();
        uncount(*self);
        --alive_;
        without_task_ -= self->saw_no_task;
        self->thread.detach();
    }
    try_terminate(lock);
    lock.unlock();

    wait_until_finished(*termination_);
    alarms_->stop();
    lock.lock();
    os_thread last = std::move(last_departed_);
    lock.unlock();
    if (last.joinable())
        last.join();
}

bool service_core::discard_one() noexcept {
    closure c{};
    // No live task is left, but a dead entry may hold a result, which may own a socket.
    if (!tasks_->pop(c, false) && !continuations_.pop(c, false))
        return false;
    c.ops->drop(c);
    return true;
}

void service_core::refuse_posts() noexcept {
    const lock_type lock(mutex_);
    closed_ = true;
    publish();
}

} // namespace sluice::detail
