#pragma once

// The compiled library's only use of names private to Asio. test/unit/asio_internals.cpp fails if they change.

#include <sluice/detail/config.hpp>

#include <boost/asio/execution_context.hpp>

namespace sluice::detail {

// Asio's scheduler for a pool's context, installed as asio::thread_pool installs its own. Left alone, Asio would make
// one with a hidden thread, and every completion would take a hop. Deriving the pools from io_context would work too,
// but then a pool could be passed as an io_context&, whose executor bypasses it.
//
// One thread at a time may call wait() or reset(). While it is interrupted, poll() finds nothing.
class reactor {
public:
    explicit reactor(boost::asio::execution_context& context);

    // Handles one event, or returns because interrupt() has been called since the last reset().
    void wait();
    // Handles one event if one is ready.
    bool poll();
    void interrupt();
    void reset();

private:
    boost::asio::execution_context::service& scheduler_;
};

// Calls `body(argument)` with the per-thread cache that Asio recycles handlers and coroutine frames through. Asio
// provides it only inside run().
void with_asio_thread_cache(void (*body)(void*), void* argument);

// Whether the calling thread is inside a handler of any strand.
bool in_strand() noexcept;

} // namespace sluice::detail
