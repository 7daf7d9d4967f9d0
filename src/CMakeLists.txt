# One library per folder, from the bottom up. A folder may include the ones above it in this list, or just those after
# ONLY, and the build fails if it includes any other.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ONLY;USES")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cc ${name}/*.h)
  set(sources ${files})
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")

  if(NOT layer_ONLY)
    set(layer_ONLY ${layers})
  endif()
  list(JOIN layer_ONLY "," allowed)
  add_custom_command(
    OUTPUT ${name}.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name} -DALLOWED=${name},${allowed} -P
            ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.checked
    DEPENDS ${files}
    VERBATIM)

  # As a part of the library, the check would keep it from compiling until those below are done.
  add_custom_target(${name}_includes DEPENDS ${name}.checked)

  add_library(viewtide_${name} STATIC ${sources})
  add_dependencies(viewtide_${name} ${name}_includes)
  target_include_directories(viewtide_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM layers PREPEND viewtide_ OUTPUT_VARIABLE below)
  target_link_libraries(viewtide_${name} PUBLIC fmt::fmt ${below} PRIVATE ${layer_USES})
  set(layers ${name} ${layers} PARENT_SCOPE)
endfunction()

add_layer(base USES abseil spdlog::spdlog ${XXHASH_LIBRARY})
add_layer(bson USES abseil Boost::headers mongo::bson_static taocpp::pegtl ${DECIMAL_LIBRARY})
add_layer(mongo USES mongo::mongoc_static)
add_layer(config USES abseil tomlplusplus::tomlplusplus)
# It does no I/O: of a server, it knows what a catalog says.
add_layer(plan ONLY base bson config mongo/catalog.h mongo/filters.h mongo/namespace.h)
add_layer(state ONLY base USES rocksdb Boost::headers)
# No server is in sight, so its tests need none.
add_layer(dataflow ONLY base bson state plan/delta/steps.h plan/join_key.h plan/accumulators.def USES abseil Boost::headers)
add_layer(detect)
add_layer(control USES abseil Threads::Threads)
add_layer(evaluate)
add_layer(preflight)
add_layer(publish)
# It reaches the server through Evaluator and Tracker, and the target through Target.
add_layer(strategy ONLY base bson plan state dataflow detect control evaluate preflight mongo/error.h mongo/filters.h
          publish/checkpointer.h publish/refusals.h publish/target.h)
add_layer(refresh)
add_layer(admin)
add_layer(service USES abseil PkgConfig::httplib prometheus-cpp::core)
add_layer(cli)

set(assets service/http/page.css service/http/page.js ${CHART_LIBRARY})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
file(READ service/http/page.css page_style)
file(READ service/http/page.js page_script)
file(READ ${CHART_LIBRARY} chart_library)
configure_file(service/http/assets.cc.in assets.cc @ONLY)
target_sources(viewtide_service PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cc)

add_executable(viewtide cli/main.cc)
target_compile_definitions(viewtide PRIVATE VIEWTIDE_VERSION="${PROJECT_VERSION}")
target_link_libraries(viewtide PRIVATE viewtide_cli CLI11::CLI11)
set_target_properties(viewtide PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/assets.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
