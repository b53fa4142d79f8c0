#pragma once

/// \file
/// Scheduled tasks on any Asio executor.

#include <sluice/detail/erased_executor.hpp>
#include <sluice/detail/execution_context_of.hpp>
#include <sluice/manual_clock.hpp>
#include <sluice/scheduler_options.hpp>
#include <sluice/statistics.hpp>
#include <sluice/task_scheduler.hpp>

#include <boost/asio/any_io_executor.hpp>

namespace sluice {

/// Any number of delayed and periodic tasks behind one `steady_timer`. It starts no thread, and counts as work of its
/// executor only while it has tasks. A blocked run holds up no other while the executor has a free thread.
///
/// The exceptions of periodic tasks go to `on_error`, by default stderr. So does that of a one-shot, if nobody reads it
/// from its future. Once a pool of Sluice's that it runs on has stopped, every task settles with errc::shut_down. To
/// stop it and let the runs under way finish, name it in sluice::async_drain().
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread.
///
/// \par Lifetime
/// As with an I/O object, the executor's context must outlive it. Its futures may outlive both.
class SLUICE_DECL scheduler : public task_scheduler {
public:
    /// Runs its tasks on `executor`, which may be a strand. \throws std::invalid_argument if that is empty.
    explicit scheduler(const boost::asio::any_io_executor& executor, scheduler_options settings = {})
        : scheduler(executor, executor ? detail::serial_test(executor) : nullptr, std::move(settings)) {}

    /// Runs its tasks on a Networking TS executor, such as `io_context::strand`.
    template <networking_ts_executor Executor>
    explicit scheduler(const Executor& executor, scheduler_options settings = {})
        : scheduler(detail::adapted_executor(executor), std::move(settings)) {}

    /// Runs its tasks on the executor of `context`.
    template <std::derived_from<boost::asio::execution_context> Context>
    explicit scheduler(Context& context, scheduler_options settings = {})
        : scheduler(context.get_executor(), std::move(settings)) {}

    /// Runs its tasks in virtual time, on the thread that moves `clock`.
    explicit scheduler(manual_clock& clock, scheduler_options settings = {});

    /// As any of those, with no setting but `on_error`.
    template <class Where, std::convertible_to<error_handler> Handler>
    requires std::constructible_from<scheduler, Where>
    explicit scheduler(Where&& where, Handler&& on_error)
        : scheduler(std::forward<Where>(where), scheduler_options{.on_error = std::forward<Handler>(on_error)}) {}

    /// Cancels every task, asks running ones to stop, and waits for the functions that other threads are running. One
    /// of its own tasks may call it.
    ~scheduler();

    /// Cancels every task, asks those that are running to stop, and waits for them, but for the caller's own. It
    /// ignores stop requests, and the scheduler stays usable. Unlike the destructor, it waits for coroutine tasks too.
    /// \throws deadlock_error, after the cancel, if a coroutine task needs the calling thread: in the scheduler's
    /// strand, or on its pool of one thread or its io_pool's loop.
    ///
    /// \par Preconditions
    /// If a coroutine task is suspended on any other executor, that can resume it without the calling thread.
    void cancel_and_wait();

    /// The name given, or one made up, such as `scheduler-1`.
    const std::string& name() const noexcept;

    /// Its counters. A task that waits for its time is `queued`, and each periodic run is one more `submitted`. A task
    /// that comes after its pool has stopped is `rejected`. It has no threads of its own.
    statistics stats() const;

    /// \cond
    template <std::same_as<io_pool> Loops>
    SLUICE_SLIP("a scheduler runs on one loop: write scheduler chores(loops[0])")
    explicit scheduler(Loops&, scheduler_options = {});

    friend detail::schedule_core& core_of(scheduler& s) noexcept { return *s.schedule_; }
    /// \endcond

private:
    scheduler(const boost::asio::any_io_executor& executor, std::function<bool()> is_inside,
              scheduler_options settings);
};

} // namespace sluice
