# Finds Boost's headers, for Sluice's own build and for its installed package.

# Sets `result` to the first of the given folders, or of their include folders, that holds Boost's headers.
function(sluice_boost_headers_in result)
    find_path(sluice_headers boost/version.hpp PATHS ${ARGN} PATH_SUFFIXES include
        NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    set(${result} "${sluice_headers}" PARENT_SCOPE)
endfunction()

# Sets `result` to whether Boost is a part of this build. Each of its libraries then has a folder of headers and a target
# of its own, and Boost::headers has none.
function(sluice_boost_is_subproject result)
    set(imported TRUE)
    if(TARGET Boost::config)
        get_target_property(imported Boost::config IMPORTED)
    endif()
    if(imported)
        set(${result} FALSE PARENT_SCOPE)
    else()
        set(${result} TRUE PARENT_SCOPE)
    endif()
endfunction()

# Sets `targets` to those that give Sluice its Boost. It is empty if there is no Boost.
function(sluice_boost_targets targets)
    set(found "")
    sluice_boost_is_subproject(is_subproject)
    if(is_subproject)
        set(libraries asio assert config container conversion intrusive lockfree smart_ptr system)
        foreach(library IN LISTS libraries)
            if(NOT TARGET Boost::${library})
                message(FATAL_ERROR "Sluice needs Boost::${library}. Add these to BOOST_INCLUDE_LIBRARIES: ${libraries}")
            endif()
            list(APPEND found Boost::${library})
        endforeach()
    elseif(TARGET Boost::headers)
        set(found Boost::headers)
    endif()
    set(${targets} "${found}" PARENT_SCOPE)
endfunction()

# Makes sure of a Boost, and sets `version` to its version, such as 1.81.0. That is empty if there is no Boost, or if the
# enclosing project made its target in a way that hides it. Further arguments go to find_package.
function(sluice_find_boost version)
    sluice_boost_is_subproject(is_subproject)
    if(is_subproject)
        sluice_boost_version_of(Boost::config found)
        set(${version} "${found}" PARENT_SCOPE)
        return()
    endif()

    # find_package prefers any BoostConfig.cmake, the system's too, to a root that holds only headers.
    set(roots ${Boost_ROOT} ${BOOST_ROOT} ${Boost_INCLUDE_DIR} $ENV{Boost_ROOT} $ENV{BOOST_ROOT})
    list(FILTER roots EXCLUDE REGEX "-NOTFOUND$")
    if(roots AND NOT TARGET Boost::headers)
        list(GET roots 0 root)
        sluice_boost_headers_in(headers "${root}")
        if(headers)
            add_library(Boost::headers INTERFACE IMPORTED)
            target_include_directories(Boost::headers INTERFACE "${headers}")
        else()
            message(WARNING "There is no boost/version.hpp in ${root} or ${root}/include, so Sluice looks further.")
        endif()
    endif()
    if(NOT TARGET Boost::headers)
        find_package(Boost ${ARGN} QUIET)
    endif()

    sluice_boost_version_of(Boost::headers found)
    set(${version} "${found}" PARENT_SCOPE)
endfunction()

# Sets `version` to that of the Boost in a target's include folders, or to nothing.
function(sluice_boost_version_of target version)
    set(${version} "" PARENT_SCOPE)
    if(TARGET ${target})
        get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
        string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1" folders "${folders}")
        sluice_boost_headers_in(headers ${folders})
        if(headers)
            sluice_read_version(found "${headers}/boost/version.hpp" BOOST_VERSION)
            set(${version} ${found} PARENT_SCOPE)
        endif()
    endif()
endfunction()

# Sets `version` to the value of a header's macro, which is major * 100000 + minor * 100 + patch, in dotted form.
function(sluice_read_version version header macro)
    file(STRINGS "${header}" number REGEX "define ${macro} [0-9]+")
    string(REGEX MATCH "[0-9]+" number "${number}")
    math(EXPR major "${number} / 100000")
    math(EXPR minor "${number} / 100 % 1000")
    math(EXPR patch "${number} % 100")
    set(${version} ${major}.${minor}.${patch} PARENT_SCOPE)
endfunction()
