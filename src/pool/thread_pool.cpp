#include <sluice/thread_pool.hpp>

#include "pool/pool_core.hpp"

namespace sluice {

thread_pool::thread_pool() : thread_pool(thread_pool_options()) {}

thread_pool::thread_pool(count threads, std::string name, error_handler on_error)
    : thread_pool({.name = std::move(name), .threads = threads, .on_error = std::move(on_error)}) {}

thread_pool::thread_pool(thread_pool_options settings) {
    start(std::move(settings));
}

thread_pool::~thread_pool() {
    tear_down();
}

std::size_t thread_pool::default_size() noexcept {
    return std::size_t{2} * std::max(std::thread::hardware_concurrency(), 1U);
}

void thread_pool::start(thread_pool_options settings) {
    const std::size_t threads = settings.threads ? settings.threads->value("threads") : default_size();
    if (threads > INT32_MAX)
        throw std::out_of_range("sluice: thread pool size"); // as Asio does
    if (threads > 65536) // their bookkeeping would fill the memory before the first thread failed to start
        throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                                "sluice: a thread_pool has at most 65536 threads");
    if (settings.order != order::fifo && settings.order != order::any)
        detail::throw_invalid_argument("order", "must be order::fifo or order::any");
    core_ = std::make_shared<detail::pool_core>(*this, threads, std::move(settings));
    engine_ = detail::engine_ref(*core_);
    try {
        core_->start();
    } catch (...) {
        tear_down();
        throw;
    }
}

// The order matters. Queued handlers own sockets and strands, which need their services to exist, and the services own
// handlers, which may post as they are destroyed. The base class destroys the services last.
void thread_pool::tear_down() noexcept {
    core_->end_threads();
    core_->dependents().failures()->close();
    shutdown();
    core_->close();
}

void thread_pool::stop() {
    std::shared_ptr(core_)->stop(); // a copy, as a thread in join() may go on to destroy the pool
}

void thread_pool::attach() {
    core_->attach();
}

void thread_pool::join() {
    core_->refuse_worker("join()");
    std::shared_ptr(core_)->join(); // a copy, as the captures of a task that will never run may own the pool
}

void thread_pool::wait_idle() {
    core_->wait_idle();
}

statistics thread_pool::stats() const {
    return core_->stats();
}

const std::string& thread_pool::name() const noexcept {
    return core_->name();
}

} // namespace sluice
