#pragma once

// The part of async_read_next that depends on the types of its stream and its handler.

#include <sluice/detail/completion_work.hpp>
#include <sluice/detail/execution_context_of.hpp>
#include <sluice/detail/read_watch.hpp>

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>

#include <optional>

namespace sluice::detail {

// Whether the socket at the bottom of `stream` has bytes to read. Asio's layers and Beast's lead to it by these names.
template <class Stream>
bool has_input(Stream& stream) {
    if constexpr (boost::system::error_code error; requires { stream.available(error); })
        return stream.available(error) > 0;
    else if constexpr (requires { stream.socket(); })
        return detail::has_input(stream.socket());
    else if constexpr (requires { stream.next_layer(); })
        return detail::has_input(stream.next_layer());
    else
        return false;
}

// The handler of each read. It has no executor of its own, and so runs on the stream's, as the watch does.
template <class Stream, class Buffers, class Handler>
class read_next_operation {
    using handler_executor = boost::asio::associated_executor_t<Handler, typename Stream::executor_type>;

public:
    using allocator_type = boost::asio::associated_allocator_t<Handler>;
    using cancellation_slot_type = boost::asio::cancellation_slot;

    read_next_operation(Stream& stream, Buffers buffers, dispatcher& sessions, duration idle, Handler handler)
        : stream_(&stream), buffers_(std::move(buffers)), handler_(std::move(handler)) {
        const auto own = stream.get_executor();
        const handler_executor executor = boost::asio::get_associated_executor(handler_, own);
        if (!is_same_executor(executor, own))
            work_.emplace(executor);
        const auto look = [](void* s) { return detail::has_input(*static_cast<Stream*>(s)); };
        watch_ = read_watch::make({detail::erased_executor(own), stream_, look}, sessions, idle,
                                  boost::asio::get_associated_cancellation_slot(handler_));
    }

    allocator_type get_allocator() const noexcept { return boost::asio::get_associated_allocator(handler_); }
    cancellation_slot_type get_cancellation_slot() const noexcept { return watch_->slot(); }

    void read() {
        const std::shared_ptr<read_watch> watch = watch_;
        const Buffers buffers = buffers_;
        const auto is_starting = watch->before_read();
        stream_->async_read_some(buffers, std::move(*this));
    }

    void operator()(boost::system::error_code error, std::size_t size) {
        if (!watch_->after_read(error, size))
            return read();
        watch_.reset();
        if (!work_) {
            std::move(handler_)(error, size);
            return;
        }
        const allocator_type allocator = get_allocator();
        work_->post([handler = std::move(handler_), error, size]() mutable { std::move(handler)(error, size); },
                    allocator);
    }

private:
    template <class Own>
    static bool is_same_executor(const handler_executor& executor, const Own& own) {
        if constexpr (std::is_same_v<handler_executor, Own>)
            return executor == own;
        else
            return false;
    }

    Stream* stream_;
    Buffers buffers_;
    Handler handler_;
    std::optional<completion_work<handler_executor>> work_; // empty if the handler's executor is the stream's
    std::shared_ptr<read_watch> watch_;
};

template <class Stream>
struct initiate_read_next {
    using executor_type = typename Stream::executor_type;
    executor_type get_executor() const noexcept { return stream->get_executor(); }

    template <class Handler, class Buffers>
    void operator()(Handler&& handler, Buffers buffers, dispatcher* sessions, duration idle) const {
        using operation = read_next_operation<Stream, Buffers, std::decay_t<Handler>>;
        operation(*stream, std::move(buffers), *sessions, idle, std::forward<Handler>(handler)).read();
    }

    Stream* stream;
};

} // namespace sluice::detail
