#pragma once

#include <sluice/detail/allocated_callable.hpp>
#include <sluice/detail/asio/wrappers.hpp>
#include <sluice/detail/engine_calls.hpp>

#include <boost/asio/execution.hpp>
#include <boost/asio/strand.hpp>

namespace sluice::detail {

namespace execution = boost::asio::execution;

// The executor that never refuses: a thread_pool's own, and a service's io_executor(). It has the properties and the
// Networking TS members of asio::thread_pool's.
template <class Pool, class Allocator = std::allocator<void>, unsigned Bits = 0>
class pool_executor {
    template <unsigned OtherBits>
    using with_bits = pool_executor<Pool, Allocator, OtherBits>;

public:
    explicit pool_executor(engine_ref e, const Allocator& allocator = Allocator()) noexcept
        : engine_(e), allocator_(allocator) {}

    pool_executor(const pool_executor&) = default;
    pool_executor(pool_executor&&) noexcept = default;
    pool_executor& operator=(const pool_executor&) = default;
    pool_executor& operator=(pool_executor&&) noexcept = default;
    // Each I/O operation leaves several that have been moved from, and g++ would call this for every one.
    BOOST_FORCEINLINE ~pool_executor() = default;

    auto require(execution::blocking_t::possibly_t) const noexcept {
        return with_bits<Bits & ~always_blocks>(engine_.with(engine_ref::never_blocks, false), allocator_);
    }
    auto require(execution::blocking_t::never_t) const noexcept {
        return with_bits<Bits & ~always_blocks>(engine_.with(engine_ref::never_blocks, true), allocator_);
    }
    auto require(execution::blocking_t::always_t) const noexcept {
        return with_bits<Bits | always_blocks>(engine_.with(engine_ref::never_blocks, false), allocator_);
    }
    pool_executor require(execution::relationship_t::fork_t) const noexcept {
        return pool_executor(engine_.with(engine_ref::continuation, false), allocator_);
    }
    pool_executor require(execution::relationship_t::continuation_t) const noexcept {
        return pool_executor(engine_.with(engine_ref::continuation, true), allocator_);
    }
    auto require(execution::outstanding_work_t::tracked_t) const noexcept {
        return with_bits<Bits | tracks_work>(engine_, allocator_);
    }
    auto require(execution::outstanding_work_t::untracked_t) const noexcept {
        return with_bits<Bits & ~tracks_work>(engine_, allocator_);
    }
    template <class Other>
    auto require(execution::allocator_t<Other> a) const noexcept {
        return pool_executor<Pool, Other, Bits>(engine_, a.value());
    }
    auto require(execution::allocator_t<void>) const noexcept {
        return pool_executor<Pool, std::allocator<void>, Bits>(engine_);
    }

    static constexpr execution::mapping_t query(execution::mapping_t) noexcept { return execution::mapping.thread; }
    static constexpr execution::outstanding_work_t query(execution::outstanding_work_t) noexcept {
        if (Bits & tracks_work)
            return execution::outstanding_work.tracked;
        return execution::outstanding_work.untracked;
    }
    execution::blocking_t query(execution::blocking_t) const noexcept {
        if (Bits & always_blocks)
            return execution::blocking.always;
        if (engine_.has(engine_ref::never_blocks))
            return execution::blocking.never;
        return execution::blocking.possibly;
    }
    execution::relationship_t query(execution::relationship_t) const noexcept {
        if (engine_.has(engine_ref::continuation))
            return execution::relationship.continuation;
        return execution::relationship.fork;
    }
    template <class Other>
    Allocator query(execution::allocator_t<Other>) const noexcept {
        return allocator_;
    }
    Pool& query(execution::context_t) const noexcept { return context(); }
    std::size_t query(execution::occupancy_t) const noexcept { return occupancy(*engine_); }

    template <class F>
    BOOST_FORCEINLINE void execute(F&& f) const {
        if constexpr ((Bits & always_blocks) != 0) {
            std::decay_t<F> local(std::forward<F>(f));
            require_target(local);
            run_blocking(*engine_, task([&local] { std::move(local)(); }));
        } else if (!engine_.has(engine_ref::never_blocks)) {
            dispatch(std::forward<F>(f), allocator_);
        } else if (engine_.has(engine_ref::continuation)) {
            defer(std::forward<F>(f), allocator_);
        } else {
            post(std::forward<F>(f), allocator_);
        }
    }

    bool running_in_this_thread() const noexcept { return is_worker(*engine_); }
    Pool& context() const noexcept { return static_cast<Pool&>(context_of(*engine_)); }
    void on_work_started() const noexcept { work_started(engine_); }
    void on_work_finished() const noexcept { work_finished(engine_); }

    template <class F, class Other>
    void dispatch(F&& f, const Other& allocator) const {
        if (std::is_same_v<Other, std::allocator<void>> || running_in_this_thread()) // inline, it needs no allocator
            detail::dispatch(*engine_, to_queue(detail::unwrap(std::forward<F>(f)), std::allocator<void>()));
        else
            post(std::forward<F>(f), allocator);
    }
    template <class F, class Other>
    void post(F&& f, const Other& allocator) const {
        detail::post(*engine_, to_queue(detail::unwrap(std::forward<F>(f)), allocator));
    }
    template <class F, class Other>
    void defer(F&& f, const Other& allocator) const {
        detail::defer(*engine_, to_queue(detail::unwrap(std::forward<F>(f)), allocator));
    }

    friend bool operator==(const pool_executor& a, const pool_executor& b) noexcept {
        return a.engine_ == b.engine_ && a.allocator_ == b.allocator_;
    }
    friend engine_ref engine_of(const pool_executor& e) noexcept { return e.engine_; }

private:
    template <class F, class Other>
    task to_queue(F&& f, const Other& allocator) const {
        if constexpr (std::is_same_v<F, task>) {
            if (has_job(f))
                return hosted(*engine_, std::forward<F>(f));
        }
        return detail::make_task(std::forward<F>(f), allocator);
    }

    std::conditional_t<(Bits & tracks_work) != 0, tracked_ref, engine_ref> engine_;
    [[no_unique_address]] Allocator allocator_;

#if BOOST_VERSION >= 109000
public:
    // What an inline function throws is treated as a task's exception: it never reaches the caller.
    static constexpr execution::inline_exception_handling_t query(execution::inline_exception_handling_t) noexcept {
        return execution::inline_exception_handling.terminate;
    }
#endif
};

} // namespace sluice::detail
