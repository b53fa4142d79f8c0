cmake_minimum_required(VERSION 3.21)
project(consumer CXX)

# The targets that add_subdirectory(boost) makes: one for each library, and a Boost::headers that has no headers.
if(SUBPROJECT_HEADERS)
    foreach(library headers asio assert config container conversion intrusive lockfree smart_ptr system)
        add_library(boost_${library} INTERFACE)
        add_library(Boost::${library} ALIAS boost_${library})
    endforeach()
    target_include_directories(boost_config INTERFACE ${SUBPROJECT_HEADERS})
endif()

if(ROUTE STREQUAL "fetch")
    include(FetchContent)
    FetchContent_Declare(sluice GIT_REPOSITORY file://${SLUICE_SOURCE} GIT_TAG main)
    FetchContent_MakeAvailable(sluice)
elseif(ROUTE STREQUAL "subdirectory")
    add_subdirectory(${SLUICE_SOURCE} sluice)
else()
    find_package(sluice 2.0 CONFIG REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE sluice::sluice)
