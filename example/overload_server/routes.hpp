#pragma once

#include "settings.hpp"

#include <sluice/executor_service.hpp>

#include <boost/asio/awaitable.hpp>
#include <boost/beast/http/status.hpp>

#include <string>
#include <string_view>

namespace example {

struct reply {
    boost::beast::http::status status;
    std::string body;
    const char* content_type = "text/plain";
};

/// Answers a GET of `target`. Only `/work` goes through `workers`, so the rest answers however busy they are.
boost::asio::awaitable<reply> route(std::string_view target, sluice::executor_service& workers, const settings& config);

} // namespace example
