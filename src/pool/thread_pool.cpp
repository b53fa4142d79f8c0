#include <sluice/thread_pool.hpp>

#include "pool/pool_core.hpp"

namespace sluice {

thread_pool::thread_pool() : thread_pool(default_size()) {}

thread_pool::thread_pool(count threads, std::string name, error_handler on_error) {
    start(threads, std::move(name), std::move(on_error));
}

thread_pool::~thread_pool() {
    tear_down();
}

std::size_t thread_pool::default_size() noexcept {
    return std::size_t{2} * std::max(std::thread::hardware_concurrency(), 1U);
}

void thread_pool::start(count threads, std::string name, error_handler on_error) {
    if (threads.value("threads") > INT32_MAX)
        throw std::out_of_range("sluice: thread pool size"); // as Asio does
    core_ = std::make_shared<detail::pool_core>(*this, threads.value(), std::move(name), std::move(on_error));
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
    core_->join();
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
