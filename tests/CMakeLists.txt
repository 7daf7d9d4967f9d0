find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(viewtide_test_support STATIC ${support_sources})
target_include_directories(viewtide_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(viewtide_test_support PUBLIC viewtide_harness viewtide_admin GTest::gtest rapidcheck)
target_compile_definitions(viewtide_test_support PUBLIC VIEWTIDE_ROOT="${PROJECT_SOURCE_DIR}")

# Tests wait for servers, not for their own code, and unoptimized they compile in a third of the time.
target_compile_options(viewtide_test_support PUBLIC -O0)

# One program per file. Each starts the servers that it needs.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE viewtide_test_support GTest::gtest_main)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  # The longest are run in parts, side by side.
  if(name MATCHES "^(cases|random)_test$")
    foreach(part 0 1 2)
      add_test(NAME ${name}_${part} COMMAND ${name} --gtest_brief=1)
      set_tests_properties(${name}_${part} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${part}" COST 100)
    endforeach()
  elseif(NOT name STREQUAL "package_test")  # which `./dev package --try` runs
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  endif()
endforeach()
target_link_libraries(schedule_test PRIVATE viewtide_service)
target_link_libraries(job_pool_test PRIVATE viewtide_service)

# Never built: it gives lint the tests as one unit.
add_library(all_tests OBJECT EXCLUDE_FROM_ALL ${test_sources})
target_link_libraries(all_tests PRIVATE viewtide_test_support)

add_test(NAME chaos COMMAND chaos 20 1)
