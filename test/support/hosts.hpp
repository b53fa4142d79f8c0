#pragma once

// Each kind of execution context that Sluice runs on, behind one interface.

#include "support/instruments.hpp"

#include <sluice/io_pool.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace test {

// A context with one thread, which is running.
class host {
public:
    enum class kind { io_context, io_pool, thread_pool, service };
    static constexpr std::array pools{kind::io_pool, kind::thread_pool, kind::service};
    static constexpr std::array all{kind::io_context, kind::io_pool, kind::thread_pool, kind::service};

    static const char* name_of(kind k) {
        return std::array{"io_context", "io_pool", "thread_pool", "service"}.at(static_cast<std::size_t>(k));
    }

    explicit host(kind k, const sluice::error_handler& on_error = {}) {
        if (k == kind::io_context) {
            executor = io_.emplace().get_executor();
            thread_ = std::jthread([this, work = asio::make_work_guard(*io_)] { io_->run(); });
        } else if (k == kind::io_pool) {
            executor = loops_.emplace(sluice::io_pool_options{.loops = 1, .on_error = on_error})[0].get_executor();
            loops_->start();
        } else if (k == kind::thread_pool) {
            executor = pool_.emplace(1, "", on_error).get_executor();
        } else {
            executor = service.emplace(sluice::options{.core_threads = 1, .on_error = on_error}).io_executor();
        }
    }

    host(const host&) = delete;

    ~host() {
        if (io_)
            io_->stop();
    }

    void stop() { io_ ? io_->stop() : loops_ ? loops_->stop() : pool_ ? pool_->stop() : void(service->shutdown_now()); }

    // After stop().
    void join() { io_ ? thread_.join() : loops_ ? loops_->join() : pool_ ? pool_->join() : service->join(); }

    // Returns when the handlers that have been posted so far have run.
    void flush() const {
        event done;
        asio::post(executor, [&] { done.set(); });
        done.wait();
    }

    // Holds the thread until `hold` is released.
    void occupy(const blocker& hold) const {
        const int before = hold.started();
        asio::post(executor, hold.task(true));
        hold.await_started(before + 1);
    }

    asio::any_io_executor executor;
    std::optional<sluice::executor_service> service;

private:
    std::optional<asio::io_context> io_;
    std::jthread thread_;
    std::optional<sluice::io_pool> loops_;
    std::optional<sluice::thread_pool> pool_;
};

} // namespace test
