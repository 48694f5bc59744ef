find_package(QCustomPlotQt6 REQUIRED)

add_library(meshplan-ui STATIC)
meshplan_sources(meshplan-ui *.cpp *.h)
set_target_properties(meshplan-ui PROPERTIES AUTOMOC ON)
target_link_libraries(meshplan-ui PUBLIC meshplan-model Qt6::DBus Qt6::Svg Qt6::Widgets QCustomPlotQt6::QCustomPlotQt6)
