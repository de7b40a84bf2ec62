# An ordinary NNAPI client. On Android it goes through the platform's library, and so through the service.
add_library(nnshim_check_device_objects OBJECT main.cpp networks.cpp)
target_include_directories(nnshim_check_device_objects PRIVATE ${PROJECT_SOURCE_DIR}/cpp/capi/include)

add_executable(nnshim_check_device)
target_link_libraries(nnshim_check_device PRIVATE nnshim_check_device_objects)
if(ANDROID)
  target_link_libraries(nnshim_check_device PRIVATE -lneuralnetworks)
  install(TARGETS nnshim_check_device)
else()
  target_link_libraries(nnshim_check_device PRIVATE neuralnetworks)
endif()
