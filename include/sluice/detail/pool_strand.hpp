#pragma once

// asio::strand for the pools' executors. It has the interface and the behaviour of Asio's, and it shares its state with
// every strand that it is converted to or from. It differs in what a handler costs: the handler's memory comes from a
// cache that works across threads, and a temporary strand passes its reference on instead of copying it.

#include <sluice/detail/engine_calls.hpp>
#include <sluice/detail/recycler.hpp>

#include <boost/asio/strand.hpp>

#include <memory>

namespace sluice::detail {

template <class Pool, class Allocator, unsigned Bits>
class pool_executor;

using strand_service = boost::asio::detail::strand_executor_service;

// Takes `handler`. If the strand was idle, it is then run as an executor with the properties of `e` would run it.
SLUICE_DECL void enqueue_on_strand(const strand_service::implementation_type& strand, engine_ref e,
                                   boost::asio::detail::scheduler_operation* handler);

template <class F>
void invoke_once(F& f) {
    if constexpr (std::is_invocable_v<F>)
        std::move(f)();
    else
        f();
}

template <class F>
class strand_handler final : public boost::asio::detail::scheduler_operation, public recycled {
public:
    template <class G>
    strand_handler(std::in_place_t, G&& g) : scheduler_operation(run_or_drop), function_(std::forward<G>(g)) {}

private:
    static void run_or_drop(void* owner, scheduler_operation* base, const boost::system::error_code&, std::size_t) {
        const std::unique_ptr<strand_handler> self(static_cast<strand_handler*>(base));
        if (owner)
            detail::invoke_once(self->function_);
    }

    F function_;
};

// A strand cannot wait for a handler that it runs.
template <class Property>
concept strand_property = !std::is_convertible_v<Property, boost::asio::execution::blocking_t::always_t>;

} // namespace sluice::detail

template <class Pool, class Allocator, unsigned Bits>
class boost::asio::strand<sluice::detail::pool_executor<Pool, Allocator, Bits>> {
    using service = sluice::detail::strand_service;

public:
    using inner_executor_type = sluice::detail::pool_executor<Pool, Allocator, Bits>;
    using implementation_type = service::implementation_type;

    template <class Executor>
    requires(!std::same_as<Executor, strand> &&
             std::is_convertible_v<Executor, inner_executor_type>) explicit strand(const Executor& e)
        : executor_(e), impl_(use_service<service>(executor_.context()).create_implementation()) {}

    strand(inner_executor_type e, implementation_type impl) noexcept
        : executor_(std::move(e)), impl_(std::move(impl)) {}

    template <class Other>
    strand(const strand<Other>& other) noexcept : executor_(other.executor_), impl_(other.impl_) {}
    template <class Other>
    strand(strand<Other>&& other) noexcept
        : executor_(static_cast<Other&&>(other.executor_)), impl_(std::move(other.impl_)) {}

    template <class Other>
    strand& operator=(const strand<Other>& other) noexcept {
        executor_ = other.executor_;
        impl_ = other.impl_;
        return *this;
    }
    template <class Other>
    strand& operator=(strand<Other>&& other) noexcept {
        executor_ = static_cast<Other&&>(other.executor_);
        impl_ = std::move(other.impl_);
        return *this;
    }

    inner_executor_type get_inner_executor() const noexcept { return executor_; }

    template <class Property>
    requires can_query_v<const inner_executor_type&, Property>
    decltype(auto) query(const Property& p) const noexcept {
        if constexpr (std::is_convertible_v<Property, execution::blocking_t>) {
            const execution::blocking_t inner = boost::asio::query(executor_, p);
            return inner == execution::blocking.always ? execution::blocking_t(execution::blocking.possibly)
                                                       : execution::blocking_t(inner);
        } else {
            return boost::asio::query(executor_, p);
        }
    }

    template <sluice::detail::strand_property Property>
    requires can_require_v<const inner_executor_type&, Property>
    auto require(const Property& p) const& noexcept { return over(boost::asio::require(executor_, p), impl_); }

    template <sluice::detail::strand_property Property>
    requires can_require_v<const inner_executor_type&, Property>
    auto require(const Property& p) && noexcept { return over(boost::asio::require(executor_, p), std::move(impl_)); }

    template <sluice::detail::strand_property Property>
    requires can_prefer_v<const inner_executor_type&, Property>
    auto prefer(const Property& p) const noexcept { return over(boost::asio::prefer(executor_, p), impl_); }

    template <class F>
    void execute(F&& f) const {
        using sluice::detail::engine_ref;
        if constexpr (!std::is_same_v<Allocator, std::allocator<void>> || (Bits & sluice::detail::always_blocks) != 0) {
            service::execute(impl_, executor_, std::forward<F>(f));
        } else if (const engine_ref e = engine_of(executor_);
                   !e.has(engine_ref::never_blocks) && running_in_this_thread()) {
            std::decay_t<F> local(std::forward<F>(f));
            sluice::detail::invoke_once(local);
        } else {
            enqueue_on_strand(impl_, e,
                              new sluice::detail::strand_handler<std::decay_t<F>>(std::in_place, std::forward<F>(f)));
        }
    }

    bool running_in_this_thread() const noexcept { return service::running_in_this_thread(impl_); }

    friend bool operator==(const strand& a, const strand& b) noexcept { return a.impl_ == b.impl_; }
    friend bool operator!=(const strand& a, const strand& b) noexcept { return a.impl_ != b.impl_; }

#ifndef BOOST_ASIO_NO_TS_EXECUTORS
    execution_context& context() const noexcept {
        return executor_.context();
    }
    void on_work_started() const noexcept {
        executor_.on_work_started();
    }
    void on_work_finished() const noexcept {
        executor_.on_work_finished();
    }

    template <class F, class Other>
    void dispatch(F&& f, const Other& allocator) const {
        service::dispatch(impl_, executor_, std::forward<F>(f), allocator);
    }
    template <class F, class Other>
    void post(F&& f, const Other& allocator) const {
        service::post(impl_, executor_, std::forward<F>(f), allocator);
    }
    template <class F, class Other>
    void defer(F&& f, const Other& allocator) const {
        service::defer(impl_, executor_, std::forward<F>(f), allocator);
    }
#endif

    // Asio's other strands read these when they are made from this one.
    inner_executor_type executor_;
    implementation_type impl_;

private:
    template <class Executor>
    static strand<Executor> over(Executor e, implementation_type impl) noexcept {
        return strand<Executor>(std::move(e), std::move(impl));
    }
};
