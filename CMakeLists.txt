cmake_minimum_required(VERSION 3.25)
project(viewtide VERSION 0.1.0 DESCRIPTION "Keeps MongoDB materialized views current" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Designated initializers leave out the members whose default is right.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)

include(CTest)
include(cmake/dependencies.cmake)

add_subdirectory(src)
add_subdirectory(tools)
include(cmake/package.cmake)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
