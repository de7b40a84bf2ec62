#include <pybind11/stl/filesystem.h>

#include "armnn/armnn.h"
#include "base/file.h"
#include "bindings/arrays.h"
#include "bindings/shared_graph.h"
#include "bindings/signals.h"

namespace nnshim::bindings {

void bind_files(py::module_& module) {
  module.def("read_file", &read_file);
  module.def("names_descriptor", &names_descriptor);
  module.def("write_file", [](const std::filesystem::path& path, const py::buffer& contents) {
    const Bytes bytes = to_bytes(contents);
    write_file(path, {&bytes, 1});
  });
  module.def("looks_like_armnn", [](const py::buffer& file) { return armnn::looks_like_graph(to_bytes(file)); });
  module.def("read_armnn", [](const py::buffer& file) {
    const Bytes bytes = to_bytes(file);
    const Unlocked unlocked;
    return SharedGraph(armnn::read(bytes));
  });
  module.def("save_armnn", [](const SharedGraph& graph, const std::filesystem::path& path) {
    const auto share = graph.share();
    const Unlocked unlocked;
    armnn::save(*share, path);
  });
  module.def("armnn_caveats", [](const SharedGraph& graph) {
    py::list caveats;
    for (const armnn::Caveat& caveat : armnn::caveats(*graph.share())) {
      caveats.append(py::make_tuple(text(caveat.layer), text(caveat.reason)));
    }
    return caveats;
  });
}

}  // namespace nnshim::bindings
