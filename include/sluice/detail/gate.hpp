#pragma once

#include <sluice/detail/pool_executor.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/strand.hpp>

namespace sluice {
class executor_service;
}

namespace sluice::detail {

using service_executor = pool_executor<executor_service>;

// Offers a task to the service behind `e`, whose rejection handler may act. With `may_run_inline`, a worker runs it.
SLUICE_DECL void offer(engine& e, task&& t, bool may_run_inline);

// The executor that may refuse. Asio assumes that none does: a refusal would lock a strand for ever, or lose an I/O
// completion. So every route by which Asio keeps an executor for later turns a gate into a service_executor:
//  - it has no context query, so any_io_executor cannot hold it, and takes the conversion instead;
//  - asking it to track work, as every pending operation does, gives the ordinary executor;
//  - strand and bind_executor are specialised below.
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
    void execute(F&& f) const {
        if (declares_slot<std::decay_t<F>> || engine_.has(engine_ref::continuation))
            ordinary().execute(std::forward<F>(f));
        else
            offer(*engine_, detail::make_task(detail::unwrap(std::forward<F>(f))),
                  !engine_.has(engine_ref::never_blocks));
    }

    bool running_in_this_thread() const noexcept { return is_worker(*engine_); }

    friend bool operator==(const gate&, const gate&) noexcept = default;

private:
    service_executor ordinary() const noexcept { return service_executor(engine_); }
    gate with(engine_ref::flag f, bool on) const noexcept { return gate(engine_.with(f, on)); }

    engine_ref engine_;
};

// What a strand<gate> holds. Moving one into another kind of strand casts this back to a gate.
struct strand_executor : service_executor {
    explicit strand_executor(const service_executor& e) noexcept : service_executor(e) {}
    operator gate() const noexcept { return gate(engine_of(*this)); }
};

} // namespace sluice::detail

template <>
class boost::asio::strand<sluice::detail::gate> : public strand<sluice::detail::strand_executor> {
public:
    explicit strand(const sluice::detail::gate& g)
        : strand<sluice::detail::strand_executor>(sluice::detail::strand_executor(g)) {}
};

template <class T, class Default>
struct boost::asio::associated_executor<boost::asio::executor_binder<T, sluice::detail::gate>, Default> {
    using type = sluice::detail::service_executor;

    static type get(const executor_binder<T, sluice::detail::gate>& b) noexcept { return b.get_executor(); }
    static type get(const executor_binder<T, sluice::detail::gate>& b, const Default&) noexcept { return get(b); }
};
