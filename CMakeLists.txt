# For projects that use CMake. Sluice's own build, with the tests and examples, is b2's.
cmake_minimum_required(VERSION 3.21...3.25)

include(tools/sluice-boost.cmake)
sluice_read_version(version include/sluice/version.hpp SLUICE_VERSION)
project(sluice VERSION ${version} DESCRIPTION "Java's executor framework for Boost.Asio" LANGUAGES CXX)

option(SLUICE_INSTALL "Install Sluice along with this project" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_PORTABLE_DRIVER "Reach no private member of Asio's, even on a Boost that has been checked" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Threads REQUIRED)
sluice_find_boost(boost_version 1.81)
sluice_boost_targets(boost_targets)
if(NOT boost_targets OR (boost_version AND boost_version VERSION_LESS 1.81))
    message(FATAL_ERROR "Sluice needs Boost 1.81 or later: install it, or set BOOST_ROOT.")
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp)
if(WIN32) # a DLL would have its own copy of Asio's thread-local state
    add_library(sluice STATIC ${sources})
else()
    add_library(sluice ${sources})
endif()
add_library(sluice::sluice ALIAS sluice)
target_compile_features(sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice PRIVATE $<$<BOOL:${SLUICE_PORTABLE_DRIVER}>:SLUICE_PORTABLE_DRIVER>)
target_include_directories(sluice PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
# An installed copy gets its Boost from the project that finds it.
target_link_libraries(sluice PUBLIC "$<BUILD_INTERFACE:${boost_targets}>" Threads::Threads)
if(WIN32)
    target_link_libraries(sluice PUBLIC ws2_32 mswsock synchronization)
    set(SLUICE_PC_LIBRARIES "-lws2_32 -lmswsock -lsynchronization")
endif()
if(MSVC)
    target_compile_options(sluice PUBLIC /Zc:__cplusplus PRIVATE /bigobj)
elseif(MINGW) # detail/asio/settings.hpp and detail/compiler.hpp explain the macros
    set(defines BOOST_ASIO_HAS_PTHREADS)
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
        list(APPEND defines _GLIBCXX_USE_POSIX_SEMAPHORE)
    endif()
    target_compile_definitions(sluice PUBLIC ${defines})
    target_compile_options(sluice PRIVATE -Wa,-mbig-obj)
    target_link_options(sluice PUBLIC -pthread)
    string(REPLACE ";" " -D" SLUICE_PC_DEFINES "-D${defines}")
endif()
if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF) # no other linker takes a version script
    target_link_options(sluice PRIVATE LINKER:--version-script,${PROJECT_SOURCE_DIR}/src/exports.map)
endif()
set_target_properties(sluice PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(SLUICE_INSTALL)
    include(GNUInstallDirs)
    include(CMakePackageConfigHelpers)
    set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
    write_basic_package_version_file(sluice-config-version.cmake COMPATIBILITY AnyNewerVersion)
    file(RELATIVE_PATH SLUICE_PC_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(tools/sluice.pc.in sluice.pc @ONLY)
    configure_file(tools/sluice-config.cmake.in sluice-config.cmake @ONLY)

    install(TARGETS sluice EXPORT sluice INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY include/sluice TYPE INCLUDE)
    install(EXPORT sluice NAMESPACE sluice:: FILE sluice-targets.cmake DESTINATION ${package_dir})
    install(FILES ${PROJECT_BINARY_DIR}/sluice-config.cmake ${PROJECT_BINARY_DIR}/sluice-config-version.cmake
        tools/sluice-boost.cmake DESTINATION ${package_dir})
    install(FILES ${PROJECT_BINARY_DIR}/sluice.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_CONTACT "The Sluice maintainers")
    set(CPACK_DEBIAN_PACKAGE_NAME libsluice-dev)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
    # The library is compiled against Asio's headers, so a program must use the same ones.
    string(REGEX REPLACE "^(.*)\\.[0-9]+$" "libboost\\1-dev" CPACK_DEBIAN_PACKAGE_DEPENDS "${boost_version}")
    include(CPack)
endif()
