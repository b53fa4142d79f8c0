#pragma once

#include "task/serial_queue.hpp"

namespace sluice::detail {

// A strand on `inner`. Unlike Asio's it fits inside an any_io_executor, which then does not allocate for each
// operation.
inline boost::asio::any_io_executor make_plain_strand(const boost::asio::any_io_executor& inner) {
    struct plain_strand final : serial_queue {
        using serial_queue::run_first;
        using serial_queue::serial_queue;

        void start() noexcept override {}
        void enter() noexcept override {}
        void leave() noexcept override {}
        void invoke(void (*call)(void*), void* h) override { call(h); }
    };
    const boost::intrusive_ptr<plain_strand> strand(new plain_strand(inner));
    strand->run_first();
    return strand->get_executor();
}

} // namespace sluice::detail
