#include "asio/spawn.hpp"

#include "asio/tuning.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/system_executor.hpp>

#include <memory>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;

struct report_destruction {
    void operator()(spawned_coroutine* coroutine) const noexcept { coroutine->on_destroyed(); }
};
using unfinished_coroutine = std::unique_ptr<spawned_coroutine, report_destruction>;

template <class Result>
asio::awaitable<Result> outermost_frame(unfinished_coroutine coroutine) {
    std::exception_ptr error;
    try {
        co_await coroutine->make_body();
    } catch (...) {
        error = std::current_exception();
    }
    coroutine.release()->on_return(std::move(error));
}

} // namespace

#ifdef SLUICE_TUNED_DRIVER

// This is what co_spawn does in the end. It saves a frame, and a post for a coroutine that has not suspended.
void spawn_here(spawned_coroutine& coroutine, const asio::any_io_executor& executor, asio::cancellation_slot slot) {
    auto frame = outermost_frame<asio::detail::awaitable_thread_entry_point>(unfinished_coroutine(&coroutine));
    const asio::cancellation_state state(slot);
    asio::detail::awaitable_thread<asio::any_io_executor>(std::move(frame), executor, slot, state).launch();
}

#else

// co_spawn goes on after the body has ended, so it gets a slot of its own. Its handler runs inline, since by then
// nothing may be left to run the executor.
void spawn_here(spawned_coroutine& coroutine, const asio::any_io_executor& executor, asio::cancellation_slot slot) {
    auto frame = outermost_frame<void>(unfinished_coroutine(&coroutine));
    const auto signal = std::make_shared<asio::cancellation_signal>();
    slot.assign([signal](asio::cancellation_type type) { signal->emit(type); });
    auto handler = asio::bind_executor(asio::system_executor(), [signal](const std::exception_ptr&) {});
    asio::co_spawn(executor, std::move(frame), asio::bind_cancellation_slot(signal->slot(), std::move(handler)));
}

#endif

} // namespace sluice::detail
