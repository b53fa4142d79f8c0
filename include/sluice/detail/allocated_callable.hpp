#pragma once

#include <sluice/detail/task_handle.hpp>

#include <boost/smart_ptr/allocate_unique.hpp>

namespace sluice::detail {

// A callable kept in memory from the user's allocator, which is given back before the call, as Asio promises.
template <class F, class Allocator>
class allocated_callable {
public:
    template <class G>
    allocated_callable(G&& g, const Allocator& allocator)
        : held_(boost::allocate_unique<holder>(allocator, std::in_place, std::forward<G>(g))) {}

    allocated_callable(allocated_callable&&) noexcept = default;

    ~allocated_callable() {
        if (held_)
            take();
    }

    void operator()() { take()(); }

private:
    struct holder {
        template <class G>
        holder(std::in_place_t, G&& g) : callable(std::forward<G>(g)) {}
        F callable;
    };

    // The callable outlives its block, as it may own the allocator's memory.
    F take() {
        const auto held = std::move(held_);
        return std::move(held->callable);
    }

    std::unique_ptr<holder, boost::alloc_deleter<holder, Allocator>> held_;
};

template <class F, class Allocator>
task make_task(F&& f, const Allocator& allocator) {
    if constexpr (std::is_same_v<Allocator, std::allocator<void>>) {
        return detail::make_task(std::forward<F>(f));
    } else {
        require_target<std::decay_t<F>>(f);
        return task(allocated_callable<std::decay_t<F>, Allocator>(std::forward<F>(f), allocator));
    }
}

} // namespace sluice::detail
