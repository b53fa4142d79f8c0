#include <sluice/timer.hpp>

#include "core/thread.hpp"
#include "schedule/executor_schedule.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace sluice {
namespace {

using boost::asio::io_context;

// Keeps its io_context running until end().
class timer_schedule final : public detail::executor_schedule {
public:
    timer_schedule(const std::shared_ptr<io_context>& io, std::string name, error_handler on_error)
        : executor_schedule(io->get_executor(), std::move(name), std::move(on_error), true), io_(io),
          work_(io->get_executor()) {}

    void end() noexcept override {
        if (ended_.exchange(true)) {
            close({});
            return;
        }
        executor_schedule::end();
        work_.reset();
        io_ = nullptr;
    }

    detail::os_thread thread;

private:
    std::shared_ptr<io_context> io_;
    boost::asio::executor_work_guard<io_context::executor_type> work_;
    std::atomic<bool> ended_{false};
};

} // namespace

timer::timer(std::string name, error_handler on_error) {
    if (name.empty())
        name = "timer";
    // Other threads post to it, whatever the program has made of the default hint and of the hint 1.
    const auto io = std::make_shared<io_context>(BOOST_ASIO_CONCURRENCY_HINT_SAFE);
    const auto own = std::make_shared<timer_schedule>(io, name, std::move(on_error));
    schedule_ = own;
    try {
        own->thread = detail::thread_launcher().start(name, [io] { io->run(); });
    } catch (...) {
        cancel();
        throw;
    }
}

timer::~timer() {
    schedule_->tear_down();
    dynamic_cast<timer_schedule&>(*schedule_).thread.join();
}

void timer::cancel() noexcept {
    std::shared_ptr(schedule_)->end();
}

} // namespace sluice
