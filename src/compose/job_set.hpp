#pragma once

#include "admission/service_parts.hpp"

#include <sluice/future_base.hpp>
#include <sluice/task_options.hpp>

#include <boost/intrusive/list.hpp>

#include <vector>

namespace sluice::detail {

// Jobs that are waited for together: those of a bulk call, a task_group or a completion_service.
class job_set : public std::enable_shared_from_this<job_set> {
public:
    enum class rule {
        independent,
        first_failure, // it decides, and cancels the rest
        first_success, // likewise; until there is one, the latest failure decides
        in_order       // they are collected for next() as they settle
    };

    explicit job_set(rule r) : rule_(r) {}
    job_set(const job_set&) = delete;
    ~job_set();

    // Offers `j`, or cancels it if the set has been cancelled. If this throws, the set is as it was.
    void add(service_parts& service, const job_ptr& j, const task_options& settings = {},
             shared_reader future = nullptr);
    void cancel() noexcept;

    // Returns false at `deadline`. If the calling task is asked to stop, it calls finish() and throws.
    bool wait(time_point deadline);
    // Cancels, and waits for the jobs that this thread is not inside of. It ignores stop requests.
    void finish() noexcept;
    // Returns the job that decided, if any, and makes the set ready for another round.
    job_ptr conclude() noexcept;
    // The same for a round whose outcome nobody will read.
    void discard_outcome() noexcept;
    // A job that ends as wait() and conclude() would, with the deciding job's exception.
    job_ptr when_finished();

    shared_reader next(time_point deadline);

private:
    struct member final : job_waiter,
                          recycled,
                          boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
        using job_waiter::job_waiter;
        void wake() noexcept override { std::exchange(set, nullptr)->retire(*this, true); }

        std::shared_ptr<job_set> set;
        job_ptr work;
        shared_reader future;
        bool cancelled = false;
    };
    using member_list = boost::intrusive::list<member, boost::intrusive::constant_time_size<false>>;
    using lock_type = std::unique_lock<std::mutex>;
    // An async_wait() on the set.
    struct async_waiter final : job {
        void interrupt(bool may_stop) noexcept override;

        std::weak_ptr<job_set> set;
        bool interrupted = false;
    };

    void retire(member& m, bool counts) noexcept;
    void release_async_waiters(lock_type& lock) noexcept;
    void cancel(lock_type& lock) noexcept;
    std::size_t held_here() const noexcept;
    template <class Predicate>
    bool help_until(lock_type& lock, time_point deadline, Predicate ready);

    const rule rule_;
    std::mutex mutex_; // guards the rest
    std::condition_variable_any changed_;
    // Each unfinished member is in one of the first three, so that helping and cancelling visit it only once.
    member_list untried_;
    member_list tried_; // or still being offered
    member_list cancelled_;
    member_list settled_;
    std::size_t unfinished_ = 0;
    std::size_t waiters_ = 0;
    bool is_cancelled_ = false;
    job_ptr decider_;
    std::vector<boost::intrusive_ptr<async_waiter>> async_waiters_;
};

} // namespace sluice::detail
