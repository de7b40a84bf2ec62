set(capi ${PROJECT_SOURCE_DIR}/cpp/capi)

# These see only what a client sees.
if(ANDROID)
  # Android's library exports its table alone and logs to logcat, so here the tests hold their own copy of it.
  nnshim_test_program(capi_tests . nnshim_capi)
  target_sources(capi_tests PRIVATE ${capi}/platform_linux.cpp)
  return()
endif()
nnshim_test_program(capi_tests . neuralnetworks)

# The library's Android file and the service, on stand-ins for Android's libraries.
nnshim_test_program(android_tests android nnshim_capi)
set(service ${PROJECT_SOURCE_DIR}/android/service.cpp)
target_sources(android_tests PRIVATE client.cpp ${capi}/platform_android.cpp ${service})
target_include_directories(android_tests PRIVATE .)
target_include_directories(android_tests SYSTEM PRIVATE android/include)
target_compile_definitions(android_tests PRIVATE ANDROID_FOLDER="${PROJECT_SOURCE_DIR}/android")
set_source_files_properties(${service} PROPERTIES COMPILE_DEFINITIONS main=service_main)

function(check_device_test name expected program)
  add_test(NAME check_device_${name} COMMAND ${program} ${ARGN})
  set_tests_properties(check_device_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

check_device_test(lists_devices "no device npu, only: nnapi-reference nnshim-cpu" nnshim_check_device npu)
check_device_test(explains_itself "usage" nnshim_check_device nnshim-cpu 0)
add_test(NAME check_device_agrees COMMAND nnshim_check_device nnshim-cpu 1)
if(NOT (CMAKE_CROSSCOMPILING OR NNSHIM_SANITIZE))  # these are slow there, and would show nothing new
  check_device_test(sees_refusals "operation 0 is not supported.* on 4 of 12" nnshim_check_device nnshim-cpu 1)
  set_tests_properties(check_device_sees_refusals PROPERTIES ENVIRONMENT NNSHIM_UNSUPPORTED=CONV_2D)

  add_executable(check_faulty_device faulty_device/spoil_outputs.cpp)
  target_link_libraries(check_faulty_device PRIVATE nnshim_check_device_objects neuralnetworks)
  foreach(call Compilation_createForDevices Execution_setOutput Execution_compute)
    target_link_options(check_faulty_device PRIVATE LINKER:--wrap=ANeuralNetworks${call})
  endforeach()
  check_device_test(sees_wrong_outputs "WRONG.* on 0 of 12" check_faulty_device nnshim-cpu 1)
endif()
