#include "workers/reactor.hpp"

#include <boost/asio/detail/concurrency_hint.hpp>
#include <boost/asio/detail/scheduler.hpp>
#include <boost/asio/detail/strand_executor_service.hpp>
#include <boost/asio/detail/thread_context.hpp>
#include <boost/asio/detail/thread_info_base.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using asio::detail::scheduler;

template <class Scheduler = scheduler>
Scheduler& install(asio::execution_context& context) {
    constexpr bool own_thread = false;
    if constexpr (std::is_constructible_v<Scheduler, asio::execution_context&, int, bool>)
        return asio::make_service<Scheduler>(context, BOOST_ASIO_CONCURRENCY_HINT_DEFAULT, own_thread);
    else // the hint has moved to asio::config
        return asio::make_service<Scheduler>(context, own_thread);
}

scheduler& of(asio::execution_context::service& s) noexcept {
    return static_cast<scheduler&>(s);
}

struct thread_cache : asio::detail::thread_context {
    asio::detail::thread_info_base info;
    thread_call_stack::context scope{this, info};
};

} // namespace

reactor::reactor(asio::execution_context& context) : scheduler_(install(context)) {
    of(scheduler_).work_started(); // the pool keeps its own count; this one must never stop the scheduler
}

void reactor::wait() {
    boost::system::error_code unused;
    of(scheduler_).run_one(unused);
}

bool reactor::poll() {
    boost::system::error_code unused;
    return of(scheduler_).poll_one(unused) != 0;
}

// Unlike posting a handler, stopping cannot fail for want of memory.
void reactor::interrupt() {
    of(scheduler_).stop();
}

void reactor::reset() {
    of(scheduler_).restart();
}

void with_asio_thread_cache(void (*body)(void*), void* argument) {
    thread_cache cache;
    body(argument);
}

bool in_strand() noexcept {
    return asio::detail::call_stack<asio::detail::strand_executor_service::strand_impl>::top() != nullptr;
}

} // namespace sluice::detail
