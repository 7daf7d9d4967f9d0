# Fails if a file in FOLDER includes a header of the project's that ALLOWED does not cover. ALLOWED is a list, separated
# by commas, of folders and of single files.
string(REPLACE "," "|" allowed "${ALLOWED}")
file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cc)
foreach(file ${files})
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "\"(${allowed})[/\"]")
  if(includes)
    message(SEND_ERROR "${file} may not have ${includes}. src/CMakeLists.txt says what its folder may include.")
  endif()
endforeach()
