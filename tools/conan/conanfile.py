"""The Conan recipe. From the project's root: conan create tools/conan -s compiler.cppstd=20"""

import os
import re

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, cmake_layout
from conan.tools.files import copy, load, rmdir
from conan.tools.scm import Version


class SluiceRecipe(ConanFile):
    name = "sluice"
    description = "Java's executor framework for Boost.Asio"
    package_type = "library"
    settings = "os", "arch", "compiler", "build_type"
    options = {"shared": [True, False]}
    default_options = {"shared": False}
    generators = "CMakeDeps", "CMakeToolchain"

    @property
    def _root(self):
        return os.path.join(self.recipe_folder, "..", "..")

    def set_version(self):
        header = load(self, os.path.join(self._root, "include", "sluice", "version.hpp"))
        number = int(re.search(r"define SLUICE_VERSION (\d+)", header)[1])
        self.version = f"{number // 100000}.{number // 100 % 1000}.{number % 100}"

    def export_sources(self):
        for pattern in "CMakeLists.txt", "include/*", "src/*", "tools/sluice*":
            copy(self, pattern, self._root, self.export_sources_folder, excludes=("bin/*", "build/*", ".deps/*"))

    def configure(self):
        if self.settings.os == "Windows":
            self.options.rm_safe("shared")
            self.package_type = "static-library"

    def requirements(self):
        # The library holds compiled parts of Asio, so each version of Boost needs a binary of its own.
        self.requires("boost/[>=1.81]", transitive_headers=True, package_id_mode="full_version_mode")

    def validate(self):
        check_min_cppstd(self, 20)

    def layout(self):
        cmake_layout(self)

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        CMake(self).install()
        for own_package_files in "cmake", "pkgconfig":
            rmdir(self, os.path.join(self.package_folder, "lib", own_package_files))

    def package_info(self):
        self.cpp_info.libs = ["sluice"]
        self.cpp_info.requires = ["boost::headers"]
        if self.settings.os == "Windows":
            self.cpp_info.system_libs = ["ws2_32", "mswsock", "synchronization"]
            if self.settings.compiler == "msvc":
                self.cpp_info.cxxflags = ["/Zc:__cplusplus"]
            else:  # detail/asio/settings.hpp and detail/compiler.hpp explain the macros
                self.cpp_info.system_libs.append("pthread")
                self.cpp_info.defines = ["BOOST_ASIO_HAS_PTHREADS"]
                if self.settings.compiler == "gcc" and Version(self.settings.compiler.version) < "13":
                    self.cpp_info.defines.append("_GLIBCXX_USE_POSIX_SEMAPHORE")
        elif self.settings.os != "Macos":
            self.cpp_info.system_libs = ["pthread"]
