// What the shipped files call, and the model cannot run: threads, strands, coroutines and questions to the system.

#include "stubs.hpp"

#include "core/recycler.hpp"
#include "core/thread.hpp"
#include "task/coroutine.hpp"
#include "workers/engine.hpp"

#include <sluice/available_cpus.hpp>

std::size_t sluice::available_cpus() {
    return 1 + model::choose(2);
}

namespace sluice::detail {

thread_launcher::thread_launcher(std::size_t stack_size) : stack_size_(stack_size) {}

os_thread thread_launcher::start(const std::string&, std::function<void()> body) const {
    model::on_thread_start(std::move(body));
    return {};
}

// It is model::race() that joins the actors.
os_thread::os_thread(os_thread&&) noexcept {}
os_thread::~os_thread() = default;
void os_thread::join() noexcept {}

stack_state current_stack_state() noexcept {
    return stack_state::roomy;
}

bool in_strand() noexcept {
    return false;
}

bool in_serial_executor() noexcept {
    return false;
}

void keep_alarms_across_fork(boost::asio::execution_context&) {}

void fail_on_return_to_strand(const std::string&) noexcept {
    model::expect(false);
}

std::exception_ptr launch_coroutine(job&, const task_context*, run_observer&) noexcept {
    model::expect(false);
    return nullptr;
}

void release_cached_blocks() noexcept {}

} // namespace sluice::detail
