#include "core/flat_step.hpp"
#include "task/failure_sink.hpp"
#include "task/job_details.hpp"
#include "task/task_frame.hpp"
#include "task/task_slot.hpp"

#include <sluice/detail/make_job.hpp>

#include <boost/assert.hpp>

#include <climits>
#include <future>

namespace sluice::detail {
namespace {

// A task that only destroys the callable of a job that has ended.
constexpr closure_ops remains_ops{[](closure& c) { job_ptr(c.as<job*>(), false)->destroy_callable(); },
                                  [](closure& c) noexcept { job_ptr(c.as<job*>(), false)->destroy_callable(); }, false,
                                  true};

[[noreturn]] void throw_value_taken() {
    struct value_taken : std::future_error {
        value_taken() : future_error(std::future_errc::future_already_retrieved) {}
        const char* what() const noexcept override { return "sluice: the value has been moved out of the future"; }
    };
    throw value_taken();
}

} // namespace

job::job() noexcept = default;

coroutine_body job::make_coroutine() {
    return {};
}

job::~job() {
    BOOST_ASSERT_MSG(!waiters_[0] && !waiters_[1], "a job must wake its waiters before it goes");
}

bool job::enter(job_host& host) noexcept {
    const std::lock_guard lock(lock_);
    if (reached(milestone::decided))
        return false;
    BOOST_ASSERT(phase_ != phase::queued);
    phase_ = phase::queued;
    host_ = &host;
    return true;
}

bool job::claim(const job_host& host) noexcept {
    const std::lock_guard lock(lock_);
    if (phase_ != phase::queued || host_ != &host)
        return false;
    phase_ = phase::loose;
    host_ = nullptr;
    return true;
}

bool job::start() noexcept {
    std::exception_ptr old_reason; // freed after the lock
    const std::lock_guard lock(lock_);
    if (phase_ != phase::loose)
        return false;
    phase_ = phase::running;
    old_reason.swap(exception_);
    return true;
}

bool job::is_queued() const noexcept {
    const std::lock_guard lock(lock_);
    return phase_ == phase::queued;
}

bool job::is_running() const noexcept {
    const std::lock_guard lock(lock_);
    return phase_ == phase::running;
}

bool job::is_at(const job_host* pool) const noexcept {
    const std::lock_guard lock(lock_);
    return pool && host_ == pool && phase_ <= phase::queued;
}

bool job::finish(std::exception_ptr error, errc why) noexcept {
    if (details_)
        details_->context.reset();
    lock_type lock(lock_);
    BOOST_ASSERT(phase_ == phase::running);
    phase_ = phase::ended;
    const bool decides = !reached(milestone::decided);
    if (decides) {
        succeeded_ = !error && why == errc{};
        error_ = why;
        exception_.swap(error);
    }
    const bool is_unread = !has_reader_;
    announce(lock, milestone::finished);
    if (is_unread)
        discard_outcome();
    if (error && why == errc{}) // a cancel has taken its place in the future, so nobody can read it
        report_unread(std::move(error));
    return decides;
}

void job::set_reason(errc why, std::exception_ptr text) noexcept {
    const std::lock_guard lock(lock_);
    if (phase_ <= phase::queued) {
        reason_ = why;
        exception_.swap(text);
    }
}

void job::abandon() noexcept {
    lock_type lock(lock_);
    if (phase_ == phase::loose)
        end_unstarted(lock, reason_);
}

bool job::cancel_unstarted(errc why) noexcept {
    lock_type lock(lock_);
    if (phase_ > phase::queued)
        return false;
    end_unstarted(lock, why);
    return true;
}

bool job::expire_unstarted(errc why) noexcept {
    const std::shared_ptr<task_owner> service = owner();
    if (!service)
        return cancel_unstarted(why);
    service->explain(*this, why);
    bool expired = false;
    const auto expire = [&] {
        lock_type lock(lock_);
        expired = phase_ <= phase::queued;
        if (expired)
            end_unstarted(lock, why, service.get());
    };
    service->expect_disposals(std::cref(expire)); // by reference, which needs no memory
    return expired;
}

bool job::cancel(errc why, bool stop) noexcept {
    lock_type lock(lock_);
    if (reached(milestone::decided)) {
        if (stop && phase_ == phase::running) {
            lock.unlock();
            request_stop();
        }
        return false;
    }
    if (phase_ != phase::running) {
        stop_requested_ = stop_requested_ || stop;
        end_unstarted(lock, why);
        return true;
    }
    error_ = why;
    reached_.store(milestone::decided, std::memory_order_release);
    if (stop) {
        lock.unlock();
        request_stop();
        lock.lock();
    }
    announce(lock, milestone::settled);
    return true;
}

void job::end_unstarted(lock_type& lock, errc why, task_owner* disposer) noexcept {
    job_host* const host = phase_ == phase::queued ? host_ : nullptr;
    const std::exception_ptr other_reason = why == reason_ ? nullptr : std::exchange(exception_, nullptr);
    const bool has_listeners = stop_requested_ && stop_.stop_possible(); // a promise has a token before it starts
    std::unique_ptr<carried_value> context = details_ ? std::move(details_->context) : nullptr;
    phase_ = phase::ended;
    error_ = why;
    reached_.store(milestone::decided, std::memory_order_release);
    lock.unlock();
    {
        const task_frame holding(*this);
        // The host comes first: a capture's destructor may destroy the pool, which waits for this withdrawal.
        if (host)
            host->withdraw(*this, why);
        if (has_listeners)
            request_stop();
        if (disposer && !is_permit())
            disposer->dispose(task_of(this, remains_ops));
        else
            destroy_callable();
        context.reset();
    }
    lock.lock();
    announce(lock, milestone::finished);
}

void job::interrupt(bool may_stop) noexcept {
    if (!cancel_unstarted(errc::cancelled) && may_stop)
        request_stop();
}

// This and suspended() both exchange the activity, so whichever comes second sees the other, and cancels.
void job::lose_executor() noexcept {
    if (!cancel_unstarted(errc::shut_down) && activity_.exchange(activity::has_no_executor) == activity::suspended)
        cancel(errc::shut_down, true);
}

void job::resumed() noexcept {
    if (activity_.load(std::memory_order_relaxed) == activity::suspended)
        activity_.store(activity::executing, std::memory_order_relaxed);
}

void job::suspended() noexcept {
    if (activity_.exchange(activity::suspended) == activity::has_no_executor)
        cancel(errc::shut_down, true);
}

void job::request_stop() noexcept {
    lock_type lock(lock_);
    stop_requested_ = true;
    std::stop_source source = stop_; // it has no state if nobody has asked for the token
    job_waiter* const waiter = std::exchange(stop_waiter_, nullptr);
    if (!waiter && unheard_stops_ < UCHAR_MAX)
        ++unheard_stops_;
    lock.unlock();
    // A callback may pass the request on to a job that this one waits for, and so on down a chain of any length.
    if (source.stop_possible()) {
        flat_step::run([self = job_ptr(this), source = std::move(source)]() mutable {
            const task_frame holding(*self); // the user's stop callbacks run here
            source.request_stop();
        });
    }
    const task_frame holding(*this);
    if (waiter)
        waiter->wake();
}

bool job::attach_for_stop(job_waiter& w) noexcept {
    const std::lock_guard lock(lock_);
    BOOST_ASSERT(!stop_waiter_);
    if (unheard_stops_ > 0)
        --unheard_stops_;
    else
        stop_waiter_ = &w;
    return stop_waiter_ != nullptr;
}

bool job::detach_from_stop() noexcept {
    const std::lock_guard lock(lock_);
    return std::exchange(stop_waiter_, nullptr) != nullptr;
}

bool job::stop_requested() const noexcept {
    const std::lock_guard lock(lock_);
    return stop_requested_;
}

std::stop_token job::stop_token() {
    lock_type lock(lock_);
    if (stop_.stop_possible())
        return stop_.get_token();
    lock.unlock();
    std::stop_source fresh;
    const std::lock_guard again(lock_);
    if (!stop_.stop_possible()) {
        if (stop_requested_)
            fresh.request_stop(); // it has no callbacks yet
        stop_.swap(fresh);
    }
    return stop_.get_token();
}

std::exception_ptr job::exception() {
    BOOST_ASSERT(reached(milestone::decided) && !succeeded_);
    if (error_ == errc{})
        mark_read();
    return exception_ ? exception_ : make_error(error_, "the task");
}

std::exception_ptr job::take_exception() noexcept {
    try {
        return exception_ ? std::exchange(exception_, nullptr) : exception();
    } catch (...) {
        return std::current_exception();
    }
}

void job::require_value() const {
    if (is_value_taken_.load(std::memory_order_relaxed))
        throw_value_taken();
}

void job::take_value() {
    if (is_value_taken_.exchange(true, std::memory_order_relaxed))
        throw_value_taken();
}

void job::prefer_failures(failure_sink* sink) noexcept {
    if (sink && (!failures_ || sink->has_hook() || !failures_->has_hook()))
        failures_ = sink;
}

// Where it can, the reader's own thread destroys the exception. ThreadSanitizer cannot see the count inside an
// exception_ptr, and would report a worker that did so as racing with the reader's catch block.
void job::release_outcome() noexcept {
    if (!reached(milestone::finished)) {
        lock_type lock(lock_);
        has_reader_ = false;
        if (phase_ != phase::ended)
            return; // finish() will see that there is no reader
    }
    discard_outcome();
}

void job::discard_outcome() noexcept {
    destroy_result();
    if (!exception_)
        return;
    if (std::exception_ptr error = std::exchange(exception_, nullptr); error_ == errc{})
        report_unread(std::move(error));
}

void job::report_unread(std::exception_ptr error) noexcept {
    if (!is_read_.load(std::memory_order_relaxed) && !is_cancellation(error, stop_requested()))
        failure_sink::report_unread(failures_.get(), std::move(error));
}

// Wakes the waiters one at a time, so that the lock is never held for longer than it takes to unlink one.
void job::announce(lock_type& lock, milestone m) noexcept {
    if (!reached(m))
        reached_.store(m, std::memory_order_release);
    const auto next_due = [&] {
        job_waiter* const w = waiters_for(milestone::settled);
        return w || m != milestone::finished ? w : waiters_for(milestone::finished);
    };
    while (job_waiter* w = next_due()) {
        unlink(*w);
        const bool is_last = !next_due();
        lock.unlock();
        w->wake();
        if (is_last)
            return;
        lock.lock();
    }
    lock.unlock();
}

void job::attach(job_waiter& w) noexcept {
    BOOST_ASSERT(!w.next_);
    if (reached(w.until_))
        return w.wake();
    lock_type lock(lock_);
    if (reached(w.until_)) {
        lock.unlock();
        return w.wake();
    }
    job_waiter*& oldest = waiters_for(w.until_);
    if (!oldest)
        oldest = w.previous_ = &w;
    w.next_ = oldest;
    w.previous_ = oldest->previous_;
    w.previous_->next_ = &w;
    oldest->previous_ = &w;
}

bool job::detach(job_waiter& w) noexcept {
    const std::lock_guard lock(lock_);
    if (!w.next_)
        return false;
    unlink(w);
    return true;
}

void job::unlink(job_waiter& w) noexcept {
    if (job_waiter*& oldest = waiters_for(w.until_); oldest == &w)
        oldest = w.next_ == &w ? nullptr : w.next_;
    w.previous_->next_ = w.next_;
    w.next_->previous_ = w.previous_;
    w.next_ = w.previous_ = nullptr;
}

time_point job::runnable_at() noexcept {
    return is_at(task_frame::current_runner()) && !in_serial_executor() ? time_point::min() : never;
}

void job::run_for_waiter() noexcept {
    task_frame::current_runner()->run_here(*this);
}

job_details& job::edit_details() {
    if (!details_) {
        auto fresh = std::make_unique<job_details>();
        const std::lock_guard lock(lock_);
        details_ = std::move(fresh);
    }
    return *details_;
}

std::string_view job::label() const noexcept {
    return details_ ? std::string_view(details_->label) : std::string_view();
}

std::shared_ptr<task_owner> job::owner() const noexcept {
    const std::lock_guard lock(lock_);
    return details_ ? details_->owner.lock() : nullptr;
}

void job::set_owner(std::weak_ptr<task_owner> owner) {
    job_details& details = edit_details();
    const std::lock_guard lock(lock_);
    details.owner.swap(owner);
}

bool job::has_context() const noexcept {
    const std::lock_guard lock(lock_);
    return details_ && details_->context;
}

void job::set_context(std::unique_ptr<carried_value> context) {
    job_details& details = edit_details();
    const std::lock_guard lock(lock_);
    if (phase_ != phase::ended)
        details.context.swap(context);
}

} // namespace sluice::detail
