#pragma once

/// \file
/// Measures the lag of event loops, and names those that stall.

#include <sluice/detail/execution_context_of.hpp>
#include <sluice/histogram.hpp>
#include <sluice/io_pool.hpp>
#include <sluice/loop_monitor_options.hpp>

#include <boost/asio/any_io_executor.hpp>

#include <concepts>

namespace sluice {

namespace detail {

struct loop_lag {
    std::string name;
    histogram lag;
};

// One reading of every loop that `monitor` watches, in the order of their names.
SLUICE_DECL std::vector<loop_lag> lags_of(const loop_monitor& monitor);

} // namespace detail

/// Posts a handler that does nothing, a *probe*, to each loop that it watches, and measures how long that waits: the
/// loop's *lag*. It does so from a thread of its own, so it can name a loop while that loop is blocked.
///
/// A loop has at most one probe pending. The monitor holds no other work, so it never keeps `run()` from returning. A
/// context that has stopped or terminated is neither probed nor called stalled, but an `io_context` that nobody has
/// begun to run is both. Nor is it a stall if the whole process was frozen.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread, and from loop_monitor_options::on_stall.
///
/// \par Lifetime
/// What it watches must outlive it, unless unwatch() is called first. A pending probe may outlive the monitor.
class SLUICE_DECL loop_monitor {
public:
    /// Starts the monitor's thread, which sleeps while nothing is watched.
    /// \throws std::invalid_argument unless both durations are positive, and `std::system_error` if the thread cannot
    /// start.
    explicit loop_monitor(loop_monitor_options settings = {});

    loop_monitor(const loop_monitor&) = delete;
    loop_monitor& operator=(const loop_monitor&) = delete;

    /// Stops watching, and waits for a call of `on_stall` that is under way on another thread.
    ~loop_monitor();

    /// Watches `executor` under `name`, which may hold any bytes. On a service, probes are continuations, so they are
    /// never refused. \throws std::invalid_argument if the name is in use, or the executor is empty.
    template <class Executor>
    requires networking_ts_executor<Executor> || std::convertible_to<const Executor&, boost::asio::any_io_executor>
    void watch(std::string name, const Executor& executor) {
        using erasable =
            std::conditional_t<networking_ts_executor<Executor>, detail::adapted_executor<Executor>, Executor>;
        const boost::asio::any_io_executor erased = erasable(executor);
        add(std::move(name), erased);
    }

    /// Watches the executor of `context`.
    template <std::derived_from<boost::asio::execution_context> Context>
    void watch(std::string name, Context& context) {
        watch(std::move(name), context.get_executor());
    }

    /// Watches each loop of `loops` under the pool's name and a number: `io-1`, `io-2` and so on.
    /// \throws std::invalid_argument if one of those names is in use. None of the loops is then watched.
    void watch(io_pool& loops);

    /// Stops watching the loop called `name`, and forgets its lag. If `on_stall` is being called for it on another
    /// thread, this waits for that call. \throws std::invalid_argument if no loop has that name.
    void unwatch(std::string_view name);

    /// How long the probes of the loop called `name` have waited, since watch(). A probe counts once it has run, and
    /// with it those that would have been sent while it waited.
    /// \throws std::invalid_argument if no loop has that name.
    histogram lag(std::string_view name) const;

private:
    friend detail::monitor_core;

    void add(std::string name, const boost::asio::any_io_executor& executor);

    std::shared_ptr<detail::monitor_core> core_;
};

} // namespace sluice
