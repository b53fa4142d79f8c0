#pragma once

#include <sluice/executor_service.hpp>

#include <boost/asio/post.hpp>

namespace bench {

// Everything is submitted through asio::post.
template <class Context>
struct asio_style {
    explicit asio_style(std::size_t threads) : context(threads) {}
    void post(auto f) { boost::asio::post(context, std::move(f)); }

    Context context;
};

using adjustment = void (*)(sluice::options&);

template <adjustment Adjust = nullptr>
struct fixed_service : sluice::executor_service {
    explicit fixed_service(std::size_t threads) : executor_service(settings(threads)) {}

    static sluice::options settings(std::size_t threads) {
        auto o = sluice::options::fixed(threads);
        if constexpr (Adjust != nullptr)
            Adjust(o);
        return o;
    }
};

} // namespace bench
