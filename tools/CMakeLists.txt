file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.cc)
add_library(viewtide_harness STATIC ${harness_sources})
target_include_directories(viewtide_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(viewtide_harness PUBLIC viewtide_state)
target_compile_definitions(viewtide_harness PRIVATE VIEWTIDE_PROGRAM="$<TARGET_FILE:viewtide>")
target_compile_definitions(viewtide_harness PRIVATE VIEWTIDE_TPCH="${CMAKE_CURRENT_SOURCE_DIR}/tpch")
add_dependencies(viewtide_harness viewtide)

foreach(tool demo bench chaos)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}.cc ${tool}/*.cc)
  add_executable(${tool} ${sources})
  # They spend their time waiting for servers.
  target_compile_options(${tool} PRIVATE -O0)
  target_link_libraries(${tool} PRIVATE viewtide_harness)
endforeach()

add_executable(launcher EXCLUDE_FROM_ALL package/launcher.cc)
target_link_options(launcher PRIVATE -static)

# Other compilers only compile it, so that it is kept in step.
if(VIEWTIDE_FUZZ)
  add_executable(fuzz fuzz/fuzz.cc)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz OBJECT fuzz/fuzz.cc)
endif()
target_link_libraries(fuzz PRIVATE viewtide_plan)
