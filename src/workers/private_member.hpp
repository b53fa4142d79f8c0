#pragma once

// Reaches a private member of one of Asio's classes. Access is not checked in an explicit instantiation, so this is
// standard C++, and a member that Asio renames is a compile error. test/unit/asio_internals.cpp checks what they mean.

// Defines `name(object)`, which returns a reference to `member` of the object. For use in an unnamed namespace.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SLUICE_PRIVATE_MEMBER(name, Class, member)                                                                     \
    auto& name(Class& object) noexcept;                                                                                \
    template <auto Member>                                                                                             \
    struct name##_access {                                                                                             \
        friend auto& name(Class& object) noexcept { return object.*Member; }                                           \
    };                                                                                                                 \
    template struct name##_access<&Class::member>

// Defines `name()`, which returns a pointer to a private static member function.
#define SLUICE_PRIVATE_FUNCTION(name, function)                                                                        \
    auto name() noexcept;                                                                                              \
    template <auto Function>                                                                                           \
    struct name##_access {                                                                                             \
        friend auto name() noexcept { return Function; }                                                               \
    };                                                                                                                 \
    template struct name##_access<&function>
// NOLINTEND(bugprone-macro-parentheses)
