#include "cli/demo/demo.hpp"

#include <fmt/format.h>

#include <kernos/config.hpp>

#include "io/plot/picture.hpp"

namespace kernos::cli {

void Demo::write(std::string const& name,
                 std::function<void(io::PendingFile const&)> const& fill) const {
  Output output({path(name), ""}, true);
  fill(output.file());
  output.commit();
}

void Demo::write_hdf5(std::string const& name,
                      std::function<void(io::Hdf5 const&)> const& fill) const {
  write(name, [&](io::PendingFile const& file) {
    auto root = io::Hdf5::create(file);
    fill(root);
    std::move(root).close();
  });
}

void Demo::draw(std::string const& name, io::ArrayRef const& array, bool as_labels) const {
  if (!KERNOS_ENABLE_PNG) return;
  write(name, [&](io::PendingFile const& file) {
    (as_labels ? io::write_label_picture : io::write_value_picture)(file, array, 0);
  });
}

io::Array Demo::read(std::string const& name, std::string const& dataset) const {
  return io::Hdf5::open(io::Path(path(name))).at(dataset).read();
}

void Demo::run(std::string const& line) const {
  auto arguments = io::split(line, " ");
  std::string shown = "kernos";
  for (auto& word : arguments) {
    if (word.starts_with('@')) word = path(word.substr(1));
    shown += " " + word;
  }
  run_.progress().say("$ " + shown);
  arguments.insert(arguments.end(), {"--quiet", "--force", "--backend", run_.backend().name});
  run_command_line(arguments);
}

namespace {

class DemoCommand : public Command {
 public:
  About about() const override {
    return {"demo", "Run all five jobs on generated inputs, and check the results",
            "kernos demo results"};
  }

  void declare(Options& options) override {
    options.add("dir", folder_, "The folder for inputs, results and pictures").positional();
  }

  void execute(Run& run) override {
    std::error_code error;
    create_directories(io::Path(folder_), error);
    io::require_in(folder_, !error, "cannot be made: ", error.message());
    io::require_in(folder_, run.settings().force || is_empty(io::Path(folder_)),
                   "is not empty; give --force to replace the demo's files in it");

    std::vector<std::pair<char const*, Outcome (*)(Demo&)>> jobs{{"label", demo_label},
                                                                 {"interpolate", demo_interpolate},
                                                                 {"match", demo_match_and_teletext},
                                                                 {"forest", demo_forest}};
    constexpr bool with_commit = KERNOS_ENABLE_COMMIT && KERNOS_ENABLE_NIFTI;
    if constexpr (with_commit) jobs.emplace_back("commit", demo_commit);
    std::string results;
    std::int64_t passed = 0;
    for (auto const& [name, job] : jobs) {
      Demo demo(run, folder_);
      auto const outcome = job(demo);
      passed += outcome.passed;
      results +=
          fmt::format("{:<8}{:<13}{}\n", outcome.passed ? "ok" : "FAILED", name, outcome.text);
    }
    if (!with_commit) {
      results += concat("skipped commit: this Kernos was built without ",
                        KERNOS_ENABLE_COMMIT ? "NIfTI" : "COMMIT", "\n");
    }
    fmt::print("{}", results);
    require<Error>(std::fflush(stdout) == 0, "standard output cannot be written");
    require<Error>(results.find("FAILED") == std::string::npos, "the demo found a wrong result");
    run.count("passed", passed);
    run.summarise(concat(passed, " results checked; the files and pictures are in ", folder_));
  }

 private:
  std::string folder_ = "kernos-demo";
};

}  // namespace

std::unique_ptr<Command> demo_command() { return std::make_unique<DemoCommand>(); }

}  // namespace kernos::cli
