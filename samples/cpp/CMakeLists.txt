# cmake -S . -B build -DCMAKE_PREFIX_PATH=<ONNX Runtime's folder> && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(derain CXX)

find_path(ORT_HEADERS onnxruntime_cxx_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ORT_LIBRARY onnxruntime REQUIRED)
find_path(STB_HEADERS stb_image.h PATH_SUFFIXES stb REQUIRED)

add_executable(derain derain.cpp)
target_compile_features(derain PRIVATE cxx_std_17)
target_include_directories(derain PRIVATE ${ORT_HEADERS} ${STB_HEADERS})
target_link_libraries(derain PRIVATE ${ORT_LIBRARY})
