// Everything that takes compile options: asking who would run what, converting, and compiling.

#include "runtime/survey.h"

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/shared_graph.h"
#include "bindings/signals.h"
#include "runtime/program.h"
#include "runtime/static_graph.h"

namespace nnshim::bindings {
namespace {

using nnapi::Model;

CompileOptions make_options(const std::vector<std::string>& backends, const py::int_& threads,
                            std::vector<Shape> shapes, bool relaxed) {
  // Listing them loads Vulkan.
  if (backends.empty()) fail(ErrorKind::kInvalid, "no backend is given; the backends are ", backend_names());
  require(threads >= py::int_(1) && threads <= py::int_(kMaxThreads), "threads is ", std::string(py::repr(threads)),
          ", expected 1 to ", kMaxThreads);
  CompileOptions options{
      .backends = {}, .threads = threads.cast<int>(), .relaxed = relaxed, .expected_shapes = std::move(shapes)};
  for (const std::string& name : backends) options.backends.push_back(&find_backend(name));
  return options;
}

template <class Result>
auto unlocked(Result (*work)(const Graph&, const CompileOptions&)) {
  return [work](const SharedGraph& graph, const CompileOptions& options) {
    const auto share = graph.share();
    const Unlocked released;
    return work(*share, options);
  };
}

py::list refusals_of(const Support& support) {
  py::list refusals;
  for (const Refusal& refusal : support.refusals) refusals.append(py::make_tuple(refusal.by, text(refusal.reason)));
  return refusals;
}

}  // namespace

void bind_survey(py::module_& module) {
  // A finished Model cannot change, so other threads may have it meanwhile.
  const py::call_guard<Unlocked> without_gil;

  py::class_<CompileOptions>(module, "Options")
      .def(py::init(&make_options), py::arg("backends"), py::arg("threads"), py::arg("shapes"),
           py::arg("relaxed") = false)
      .def("share_weights_with",
           [](CompileOptions& options, CompileOptions& other) {
             if (!other.weights) other.weights = std::make_shared<CompiledWeights>();
             options.weights = other.weights;
           })
      .def_property_readonly("backends", [](const CompileOptions& options) {
        py::list names;
        for (const Backend* backend : options.backends) names.append(backend->name());
        return names;
      });

  py::class_<Support>(module, "Support")
      .def_property_readonly("backend",
                             [](const Support& support) {
                               return support.backend ? std::optional(support.backend->name()) : std::nullopt;
                             })
      .def_property_readonly("refusals", &refusals_of)
      .def_readonly("layers", &Support::layers)
      .def_readonly("macs", &Support::macs)
      .def_readonly("folded", &Support::folded)
      .def_readonly("deferred", &Support::deferred);

  module.def(
      "survey_model",
      [](const Model& model, const CompileOptions& options) {
        Survey found = survey(model, options);
        return std::pair(std::move(found.operations), std::move(found.shapes));
      },
      without_gil);
  module.def("survey_graph", unlocked<std::vector<Support>>(survey));
  module.def(
      "to_graph",
      [](const Model& model, const CompileOptions& options) { return SharedGraph(to_graph(model, options)); },
      without_gil);

  const py::class_<Program, std::shared_ptr<Program>> program(module, "Program");
  module.def(
      "compile",
      [](const std::shared_ptr<Model>& model, const CompileOptions& options) {
        return std::const_pointer_cast<Program>(compile(model, options));
      },
      without_gil);
  module.def("compile", unlocked(+[](const Graph& graph, const CompileOptions& options) {
               return std::const_pointer_cast<Program>(compile(graph, options));
             }));
}

}  // namespace nnshim::bindings
