# Adds the C++ files that match the patterns to a target. Each folder compiles as one unit: most of the time for a
# single file goes to the same library headers, so this makes the build and clang-tidy about three times as quick.
function(meshplan_sources target)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
    target_sources(${target} PRIVATE ${sources})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${MESHPLAN_UNITY} UNITY_BUILD_MODE GROUP)
    if(MESHPLAN_CHECK_FILES)
        # Nearly every file reaches these. The project's own headers stay out, so that a missing one still shows.
        target_precompile_headers(${target} PRIVATE <chrono> <filesystem> <fmt/format.h> <nlohmann/json.hpp>
                                  $<$<BOOL:$<TARGET_PROPERTY:AUTOMOC>>:<QObject$<ANGLE-R>>)
        set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-fsyntax-only;-Qunused-arguments")
    endif()
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        string(MAKE_C_IDENTIFIER "in_${folder}" group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()
