// Arm NN's .armnn file format, both ways. docs/armnn.md describes what is stored and how.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "graph/graph.h"

namespace nnshim::armnn {

// Whether the bytes start as such a file does. Arm NN writes no identifier, so this looks at the root table.
bool looks_like_graph(const Bytes& file);

// Constants share `file`'s memory; ports are in order of binding id. Throws, naming layer and field, on a bad file.
Graph read(const Bytes& file);
Graph load(const std::filesystem::path& path);

// The same graph always gives the same bytes. Throws, naming the cause, on what the format cannot hold.
Bytes serialize(const Graph& graph);
// Replaces the file in one step or not at all, even if it is the one that `graph` was loaded from.
void save(const Graph& graph, const std::filesystem::path& path);

// A layer of the saved file that Arm NN 23.08 would refuse, or would run wrongly.
struct Caveat {
  std::string layer;          // as describe() gives it
  int32_t operation = kNone;  // the index of the Model's operation
  std::string reason;
};
std::vector<Caveat> caveats(const Graph& graph);

}  // namespace nnshim::armnn
