#pragma once

// The part of async_read_next that does not depend on the types of its stream and its handler.

#include <sluice/detail/config.hpp>
#include <sluice/duration.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/system/error_code.hpp>

#include <memory>
#include <mutex>

namespace sluice::detail {

// Cancels a read when its time is up, and says what the read's result then means. The read's handler owns it.
class SLUICE_DECL read_watch {
public:
    struct stream_view {
        boost::asio::any_io_executor executor;
        void* stream;
        bool (*has_input)(void* stream); // whether the socket beneath it has bytes to read
    };

    // Cancellation comes from `caller`, if that is connected.
    static std::shared_ptr<read_watch> make(stream_view source, dispatcher& sessions, duration idle,
                                            boost::asio::cancellation_slot caller);

    // A read is started with this held, since the first may start on any thread. It watches that read from then on.
    [[nodiscard]] virtual std::unique_lock<std::mutex> before_read() = 0;
    // The slot of each read.
    virtual boost::asio::cancellation_slot slot() noexcept = 0;
    // Returns false if another read is to be tried, and otherwise makes `error` the operation's result.
    virtual bool after_read(boost::system::error_code& error, std::size_t size) noexcept = 0;

protected:
    ~read_watch() = default;
};

} // namespace sluice::detail
