find_package(Eigen3 REQUIRED)
find_package(fmt REQUIRED)
find_package(libssh REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_library(meshplan-model STATIC)
meshplan_sources(meshplan-model *.cpp)
target_compile_options(meshplan-model PRIVATE $<$<CONFIG:>:-O1>) # the tests search
target_include_directories(meshplan-model PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(meshplan-model
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json Qt6::Core Threads::Threads
    PRIVATE ${CSV_LIBRARY} Eigen3::Eigen SQLite3::SQLite3 ssh yaml-cpp)

file(GLOB_RECURSE resources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/*)
qt_add_resources(meshplan-model data PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources FILES ${resources}
                 OPTIONS --no-compress)
file(GLOB scripts CONFIGURE_DEPENDS cluster/slurm/templates/*)
qt_add_resources(meshplan-model slurm PREFIX /slurm BASE ${CMAKE_CURRENT_SOURCE_DIR}/cluster/slurm/templates
                 FILES ${scripts} OPTIONS --no-compress)
