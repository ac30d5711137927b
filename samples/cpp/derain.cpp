// Usage: derain MODEL.onnx RAINY.png CLEAN.png

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <onnxruntime_cxx_api.h>
#include <stb_image.h>
#include <stb_image_write.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

static void derain(const std::filesystem::path& model, const char* source, const char* target) {
  int width, height, channels;
  std::unique_ptr<stbi_uc[], void (*)(void*)> rgb(
      stbi_load(source, &width, &height, &channels, 3), stbi_image_free);
  if (!rgb) throw std::runtime_error(std::string(source) + ": " + stbi_failure_reason());

  // Interleaved bytes to planar floats in [0, 1]
  const size_t area = static_cast<size_t>(width) * height;
  std::vector<float> planes(3 * area);
  for (size_t i = 0; i < 3 * area; ++i) planes[i % 3 * area + i / 3] = rgb[i] / 255.0f;

  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::Session session(environment, model.c_str(), Ort::SessionOptions());
  const int64_t shape[] = {1, 3, height, width};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto image = Ort::Value::CreateTensor(memory, planes.data(), planes.size(), shape, 4);
  const char *input = "image", *output = "clean";
  const auto results = session.Run(Ort::RunOptions(), &input, &image, 1, &output, 1);

  const float* clean = results[0].GetTensorData<float>();
  for (size_t i = 0; i < 3 * area; ++i)
    rgb[i] = static_cast<stbi_uc>(std::lround(clean[i % 3 * area + i / 3] * 255));
  if (!stbi_write_png(target, width, height, 3, rgb.get(), 0))
    throw std::runtime_error(std::string("cannot write ") + target);
}

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: derain MODEL.onnx RAINY.png CLEAN.png\n";
    return 2;
  }
  try {
    derain(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
