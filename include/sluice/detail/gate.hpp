#pragma once

#include <sluice/detail/make_job.hpp>
#include <sluice/detail/pool_executor.hpp>

#include <boost/asio/any_io_executor.hpp>

namespace sluice::detail {

using service_executor = pool_executor<executor_service>;

// Offers a task to the service behind `e`, whose rejection handler may act. With `may_run_inline`, a worker runs it.
SLUICE_DECL void offer(engine& e, task&& t, bool may_run_inline);

// The executor that may refuse. Asio assumes that none does: a refusal would lock a strand for ever, or lose an I/O
// completion. So every route by which Asio keeps an executor for later leads to a service_executor:
//  - the gate has no context query, so any_io_executor cannot hold it, and takes the conversion instead;
//  - what comes through a polymorphic executor that can hold it is a continuation;
//  - asking it to track work, as every pending operation does, gives the ordinary executor;
//  - asio/gate_specializations.hpp covers Asio's adaptors, associators and accepted sockets.
class gate {
public:
    explicit gate(engine_ref e) noexcept : engine_(e) {}

    operator boost::asio::any_io_executor() const noexcept { return ordinary(); }
    operator service_executor() const noexcept { return ordinary(); }

    gate require(execution::blocking_t::possibly_t) const noexcept { return with(engine_ref::never_blocks, false); }
    gate require(execution::blocking_t::never_t) const noexcept { return with(engine_ref::never_blocks, true); }
    gate require(execution::relationship_t::fork_t) const noexcept { return with(engine_ref::continuation, false); }
    gate require(execution::relationship_t::continuation_t) const noexcept {
        return with(engine_ref::continuation, true);
    }
    auto require(execution::outstanding_work_t::tracked_t tracked) const noexcept {
        return ordinary().require(tracked);
    }

    static constexpr execution::mapping_t query(execution::mapping_t) noexcept { return execution::mapping.thread; }
    execution::blocking_t query(execution::blocking_t p) const noexcept { return ordinary().query(p); }
    execution::relationship_t query(execution::relationship_t p) const noexcept { return ordinary().query(p); }

    template <class F>
    BOOST_FORCEINLINE void execute(F&& f) const {
        using function = std::decay_t<F>;
        if constexpr (coroutine_callable<decltype(detail::unwrap(std::forward<F>(f)))>)
            execute(detail::as_task(detail::unwrap(std::forward<F>(f))));
        else if (declares_slot<function> || erased_function<function> || engine_.has(engine_ref::continuation))
            ordinary().execute(std::forward<F>(f));
        else
            offer(*engine_, detail::make_task(detail::unwrap(std::forward<F>(f))),
                  !engine_.has(engine_ref::never_blocks));
    }

    bool running_in_this_thread() const noexcept { return is_worker(*engine_); }

    friend service_executor continuations_of(const gate& g) noexcept { return g.ordinary(); }
    friend bool operator==(const gate&, const gate&) noexcept = default;

private:
    service_executor ordinary() const noexcept { return service_executor(engine_); }
    gate with(engine_ref::flag f, bool on) const noexcept { return gate(engine_.with(f, on)); }

    engine_ref engine_;

#if BOOST_VERSION >= 109000
public:
    static constexpr auto query(execution::inline_exception_handling_t p) noexcept {
        return service_executor::query(p);
    }
#endif
};

} // namespace sluice::detail

// They must be seen wherever the gate is.
#include <sluice/detail/asio/gate_specializations.hpp>
