add_executable(meshplan-cli)
meshplan_sources(meshplan-cli cli/*.cpp)
target_link_libraries(meshplan-cli PRIVATE meshplan-model)

if(TARGET meshplan-ui)
    add_executable(meshplan main.cpp)
    target_link_libraries(meshplan PRIVATE meshplan-ui)
endif()
