find_package(Eigen3 REQUIRED)
find_package(Qt6 REQUIRED COMPONENTS Network Test)

add_library(meshplan-reference STATIC)
meshplan_sources(meshplan-reference reference/*.cpp)
target_link_libraries(meshplan-reference PUBLIC meshplan-model Eigen3::Eigen)
target_compile_options(meshplan-reference PRIVATE $<$<CONFIG:>:-O2>) # the fit
target_compile_definitions(meshplan-reference PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(meshplan-support STATIC)
meshplan_sources(meshplan-support support/*.cpp)
target_link_libraries(meshplan-support PUBLIC meshplan-reference Qt6::Network Qt6::Test)
target_compile_definitions(meshplan-support PUBLIC CLI_PROGRAM="$<TARGET_FILE:meshplan-cli>"
                                                   PYXIS_PLUGIN="$<TARGET_FILE:meshplan-pyxis>")
add_dependencies(meshplan-support meshplan-cli meshplan-pyxis)
add_library(meshplan-pyxis MODULE support/pyxis.c)

# Each NAMEtest.cpp of a folder is one Qt Test class, and one CTest test.
function(meshplan_tests folder)
    set(target meshplan-test-${folder})
    add_executable(${target})
    meshplan_sources(${target} ${folder}/*.cpp)
    set_target_properties(${target} PROPERTIES AUTOMOC ON)
    target_link_libraries(${target} PRIVATE meshplan-support ${ARGN})
    file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${folder}/*test.cpp)
    foreach(file IN LISTS files)
        string(REPLACE test.cpp "" name ${file})
        add_test(NAME ${folder}.${name} COMMAND ${target} ${name})
        set_tests_properties(${folder}.${name} PROPERTIES TIMEOUT 3000)
    endforeach()
endfunction()

add_library(meshplan-test-main OBJECT main.cpp)
target_link_libraries(meshplan-test-main PUBLIC meshplan-support)
meshplan_tests(unit meshplan-test-main)
meshplan_tests(cluster meshplan-test-main)
meshplan_tests(window meshplan-ui)

add_executable(meshplan-job-writer conformance/writer.cpp)
target_link_libraries(meshplan-job-writer PRIVATE meshplan-model)
add_executable(meshplan-fit bench/fit.cpp)
target_link_libraries(meshplan-fit PRIVATE meshplan-reference)
target_compile_options(meshplan-fit PRIVATE $<$<CONFIG:>:-O2>) # the linker takes its copies of inline functions
add_executable(meshplan-bench bench/search.cpp)
target_link_libraries(meshplan-bench PRIVATE meshplan-reference)
add_executable(meshplan-bench-window bench/window.cpp)
target_link_libraries(meshplan-bench-window PRIVATE meshplan-reference meshplan-ui Qt6::Network Qt6::Test)

add_library(meshplan-fuzz-parsers OBJECT bench/fuzz.cpp)
target_link_libraries(meshplan-fuzz-parsers PUBLIC meshplan-model)
if(MESHPLAN_FUZZ)
    add_executable(meshplan-fuzz)
    target_link_libraries(meshplan-fuzz PRIVATE meshplan-fuzz-parsers -fsanitize=fuzzer)
endif()
