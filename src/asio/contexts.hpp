#pragma once

// What Sluice needs to know of execution contexts and strands, and can learn only through Asio's private types.

#include <sluice/detail/config.hpp>

#include <boost/asio/io_context.hpp>

#include <functional>
#include <memory>
#include <span>

namespace sluice::detail {

// Whether the calling thread is inside a handler of an asio::strand, and of an io_context::strand.
bool in_strand() noexcept;
bool in_io_context_strand() noexcept;

// Makes the service of asio::strand, so that the context shuts it down after any service that is made later.
void make_strand_service(boost::asio::execution_context& context);

// Calls `f`, during which the thread has the cache through which Asio recycles handlers and coroutine frames.
void with_handler_cache(const std::function<void()>& f);

// It starts the threads of system_executor, if nothing has.
bool is_system_thread();

// A function that says whether an io_context or an asio::thread_pool has stopped. For any other context it is empty.
std::function<bool()> stop_test(boost::asio::execution_context& context);

// As io.run(), but on every system it starts no handler once the context has been stopped.
std::size_t run_until_stopped(boost::asio::io_context& io);

// An io_context whose handlers can be destroyed before it is.
class closable_loop {
public:
    // It locks its queue, whatever the program has made of Asio's default concurrency hints.
    explicit closable_loop(std::size_t threads);

    boost::asio::io_context& context() const noexcept { return *context_; }
    // Destroys every handler of these loops, and leaves the services alive. An operation that starts later goes
    // straight to the queue. No thread may be running a loop. On Windows, it waits until they have no work guards
    // either.
    static void shut_down(std::span<closable_loop> loops) noexcept;

private:
    void discard_handlers() noexcept;
    bool may_have_handlers() const noexcept;
    class marked_context;
    std::shared_ptr<marked_context> marked_;
    boost::asio::io_context* context_;
};

} // namespace sluice::detail
