#pragma once

// Replaces Boost's queue, whose atomics the model cannot see, with one whose operations are each one step.

#include "model.hpp"

#include <list>
#include <mutex>

namespace boost::lockfree {

template <class Allocator>
using allocator = Allocator;

template <class T, class Allocator>
class queue {
public:
    explicit queue(std::size_t) {}

    void push(const T& item) {
        const std::lock_guard lock(mutex_);
        items_.push_back(item);
    }

    bool pop(T& out) {
        const std::lock_guard lock(mutex_);
        if (items_.empty())
            return false;
        out = items_.front();
        items_.pop_front();
        return true;
    }

private:
    model::mutex mutex_;
    std::list<T> items_;
};

} // namespace boost::lockfree
