#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/cancellation_signal.hpp>

namespace sluice::detail {

// What spawn_here() runs.
class spawned_coroutine {
public:
    virtual boost::asio::awaitable<void> make_body() = 0;
    // Exactly one of these is called: the first with no further post, on whichever thread the body has ended, and the
    // second if the executor destroys the coroutine or spawn_here() throws. By then the body's frames have gone.
    virtual void on_return(std::exception_ptr error) noexcept = 0;
    virtual void on_destroyed() noexcept = 0;

protected:
    ~spawned_coroutine() = default;
};

// co_spawn, for a caller that is running on `executor`. It returns when the coroutine first suspends. The slot may be
// cleared once the coroutine has ended.
void spawn_here(spawned_coroutine& coroutine, const boost::asio::any_io_executor& executor,
                boost::asio::cancellation_slot slot);

} // namespace sluice::detail
