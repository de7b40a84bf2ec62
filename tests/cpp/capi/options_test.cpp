// The driver's options, as the environment sets them.

#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "capi/cores.h"
#include "client.h"

using namespace client;
using doctest::Contains;
namespace fs = std::filesystem;

namespace {

// The slices in a file of trace markers, such as "a(b()c())". Digits are left out.
std::string slices(const fs::path& file) {
  const std::string process = "|" + std::to_string(getpid());
  std::istringstream markers(read_text(file));
  std::string nested;
  for (std::string line; std::getline(markers, line);) {
    const bool begins = line.starts_with("B" + process + "|");
    CHECK((begins || line == "E" + process));
    nested += begins ? line.substr(process.size() + 2) + "(" : ")";
  }
  std::erase_if(nested, [](char c) { return c >= '0' && c <= '9'; });
  return nested;
}

}  // namespace

TEST_CASE("operations can be forced unsupported by name or by index, on the fast device") {
  const Log log;
  const Option option("NNSHIM_UNSUPPORTED", "ADD, 0");
  const Model model = network();
  CHECK(supported(model, 3) == std::vector{false, true, false});
  CHECK(supported(model, 3, "nnapi-reference") == std::vector{true, true, true});
  GIVES(BAD_DATA, ANeuralNetworksCompilation_finish(unfinished_compilation(model)));
  CHECK(log.text() == Contains("operation 2 (ADD) is forced unsupported"));
  compile_for_any_device(model);
}

TEST_CASE("backends and threads can be chosen") {
  const Log log;
  const Option level("NNSHIM_LOG_LEVEL", "info");
  const Option backends("NNSHIM_BACKENDS", "reference,cpu");
  const Option threads("NNSHIM_THREADS", "3");
  compile(adder());
  CHECK(log.text() == Contains("first backend reference, threads 3"));

  const Compilation frugal = unfinished_compilation(adder());
  OK(ANeuralNetworksCompilation_setPreference(frugal, ANEURALNETWORKS_PREFER_LOW_POWER));
  OK(ANeuralNetworksCompilation_finish(frugal));
  CHECK(log.text() == Contains("threads 1"));
}

TEST_CASE("a wrong value is logged by name, and the default stands") {
  for (const auto& setting : {std::array{"NNSHIM_THREADS", "65"},
                              {"NNSHIM_THREADS", "2x"},
                              {"NNSHIM_BACKENDS", "gpu"},
                              {"NNSHIM_BACKENDS", ","},
                              {"NNSHIM_UNSUPPORTED", "ADD,CONV"},
                              {"NNSHIM_DUMP_RUNS", "all"},
                              {"NNSHIM_MEMORY_LIMIT_MB", "1G"},
                              {"NNSHIM_FENCE_TIMEOUT_MS", "-1"},
                              {"NNSHIM_LOG_LEVEL", "loud"}}) {
    const Log log;
    const Option option(setting[0], setting[1]);
    CHECK(run(compile(adder()), {{1, 2}, {10, 20}}) == kSum);
    CHECK(log.text() == Contains((std::string("ignoring ") + setting[0] + "=" + setting[1]).c_str()));
  }
}

TEST_CASE("the log is silent when all is well, and can be turned off") {
  const Log log;
  OK(Sum(compile(adder())).compute());
  const Option level("NNSHIM_LOG_LEVEL", "off");
  GIVES(UNEXPECTED_NULL, ANeuralNetworksModel_finish(nullptr));
  CHECK(log.text() == "");
}

TEST_CASE("each compiled model is dumped, if the format can hold it") {
  const Log log;
  const Folder folder;
  const Option option("NNSHIM_DUMP_DIR", folder.path);
  compile(adder());
  compile(network());
  CHECK(folder.files() == 2);
  CHECK(run(compile(counter()), {{0}, {2}}) == Floats{2});
  CHECK(folder.files() == 2);
  CHECK(log.text() == Contains("WHILE"));
}

TEST_CASE("a dump or a trace that cannot be written spoils nothing") {
  const Log log;
  const Folder folder;
  const fs::path file = folder.make() / "file";
  std::ofstream(file) << "not a folder";
  const Option dump("NNSHIM_DUMP_DIR", file / "dump");
  const Option runs("NNSHIM_DUMP_RUNS", "1");
  const Option trace("NNSHIM_TRACE_FILE", file / "trace");
  CHECK(run(compile(adder()), {{1, 2}, {10, 20}}) == kSum);
  CHECK(log.text() == Contains("run-0-output-0.npy"));
  CHECK(log.text() == Contains("cannot write trace markers"));
}

TEST_CASE("trace markers nest, and close when an execution fails") {
  const Log log;
  const Folder folder;
  const fs::path file = folder.make() / "markers";
  const Option option("NNSHIM_TRACE_FILE", file);
  supported(adder(), 1);
  const Compilation compilation = compile(adder(), "nnapi-reference");
  OK(Sum(compilation).compute());
  const Sum late(compilation);
  OK(ANeuralNetworksExecution_setTimeout(late, 1));
  GIVES(MISSED_DEADLINE_TRANSIENT, late.compute_after(Fence()));
  CHECK(slices(file) ==
        "nnshim support query()nnshim compile model ()nnshim execute model (ElementwiseBinary())"
        "nnshim execute model (wait for fences())");
}

TEST_CASE("a program can set a memory limit for itself") {
  const Log log;
  const Option limit("NNSHIM_MEMORY_LIMIT_MB", "1");
  Model model;
  const Floats weights(200'000);
  model.constant({200'000}, weights);
  GIVES(OUT_OF_MEMORY, ANeuralNetworksModel_setOperandValue(model, model.operand(floats({200'000})), weights.data(),
                                                            weights.size() * sizeof(float)));
}

TEST_CASE("a cache directory is left alone, whatever it holds") {
  const Folder folder;
  std::ofstream(folder.make() / "stale") << "garbage";
  const std::array<uint8_t, ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN> token{};
  for (const int32_t activation : {ANEURALNETWORKS_FUSED_NONE, ANEURALNETWORKS_FUSED_RELU6}) {
    const Compilation compilation = unfinished_compilation(adder(floats({1}), activation));
    OK(ANeuralNetworksCompilation_setCaching(compilation, folder.path.c_str(), token.data()));
    OK(ANeuralNetworksCompilation_finish(compilation));
    CHECK(run(compilation, {{4}, {5}}) == Floats{activation == ANEURALNETWORKS_FUSED_NONE ? 9.F : 6.F});
  }
  CHECK(folder.files() == 1);
}

TEST_CASE("by default there is a thread for each fast core, up to four") {
  const auto threads = [](const std::vector<int>& capacities) { return nnshim::capi::threads_for(capacities); };
  CHECK(threads({0}) == 1);
  CHECK(threads({1024, 1024}) == 2);
  CHECK(threads(std::vector(64, 1024)) == 4);
  CHECK(threads({380, 380, 380, 380, 380, 380, 1024, 1024}) == 2);
  CHECK(threads({280, 280, 280, 855, 855, 855, 855, 1024}) == 4);
}
