cmake_minimum_required(VERSION 3.25)
project(viewtide VERSION 0.1.0 DESCRIPTION "Keeps MongoDB materialized views current" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Each folder is compiled, and linted, as one unit, because most of the time goes to the libraries' headers. So two files
# of a folder cannot use one name for different things.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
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
