#pragma once

#include <sluice/detail/make_job.hpp>
#include <sluice/future.hpp>

#include <ranges>
#include <vector>

namespace sluice::detail {

// A temporary container is the call's to consume. A view's elements belong to someone else.
template <class Range>
inline constexpr bool is_consumed = !std::is_lvalue_reference_v<Range> && !std::ranges::view<std::remove_cv_t<Range>>;

// What a bulk call stores for an element. It returns only when every body has, so it can use one in place.
template <class Range, class Element>
decltype(auto) bulk_element(Element&& element) {
    if constexpr (is_consumed<Range> || !std::is_lvalue_reference_v<Element>)
        return static_cast<std::remove_reference_t<Element>&&>(element);
    else if constexpr (std::ranges::forward_range<Range> &&
                       (std::is_invocable_v<Element> || std::is_invocable_v<Element, std::stop_token>))
        return std::ref(element);
    else
        return static_cast<Element>(element);
}

// The jobs of a bulk call and their futures, all made before any is offered.
template <class T>
struct bulk {
    template <class Range>
    bulk(std::in_place_t, Range&& range) {
        for (auto&& element : range) {
            require_target(element);
            jobs.push_back(make_job<T>(bulk_element<Range>(std::forward<decltype(element)>(element))));
            futures.push_back(future_access::make<future<T>>(jobs.back()));
        }
    }

    std::vector<job_ptr> jobs;
    std::vector<future<T>> futures;
};

// invoke_all and invoke_any without their types. The second returns the index of the job that decided.
SLUICE_DECL void run_all(service_parts& service, const std::vector<job_ptr>& jobs, duration timeout);
SLUICE_DECL std::size_t run_any(service_parts& service, const std::vector<job_ptr>& jobs, duration timeout);

} // namespace sluice::detail
