#include "runtime/match.hpp"

#include "cli/app/run.hpp"
#include "io/teletext/pattern_set.hpp"

namespace kernos::cli {
namespace {

using io::Array;

Interval samples_of(Interval queries, std::int64_t width, std::int64_t stride) {
  if (queries.size() == 0) return {};
  return {queries.begin * stride, (queries.end - 1) * stride + width};
}

double bytes_of_rows(io::DatasetInfo dataset, std::int64_t rows) {
  dataset.shape[0] = rows;
  return io::bytes_of(dataset.type.value_or(io::ScalarType::u8), dataset.shape);
}

class Match : public Command {
 public:
  About about() const override {
    return {"match", "Find the nearest patterns to each query",
            "kernos match table.h5:/patterns signal.h5 --stride 8 -o nearest.h5"};
  }

  void declare(Options& options) override {
    options
        .input("patterns", patterns_, "FILE.h5[:/path] with a pattern in each row, or a .dat table")
        .positional()
        .required();
    options.input("queries", queries_, "FILE.h5[:/path] with a query in each row, or one signal")
        .positional()
        .required();
    options.output(output_, "FILE.h5[:/group] for /index, /distance and /label").required();
    options.table(options_);
    options.at("start").help += " (default: 0, or a .dat table's)";
    options.at("end").help += " (default: that, or a .dat table's)";
    options.input("labels", labels_,
                  "An array with a label for each pattern; a .dat table has its own");
  }

  std::string obstacle_to_ranks() const override { return ""; }

  void execute(Run& run) override {
    detail::check_ranges("kernos::match", options_);
    std::int64_t const stride = options_.stride;
    auto const& output = run.output(output_, {".h5"});
    Array patterns, labels;
    std::int64_t count = 0;
    Interval own;
    auto const queries = run.timed(Phase::read, [&] {
      read_table(run.options(), patterns, labels);
      auto const dataset = io::find_dataset(queries_, stride > 0 ? 1 : 2, stride > 0 ? 1 : 2);
      std::int64_t const rows = dataset.info().shape[0], width = patterns.shape()[1];
      count = stride > 0 ? count_slices(rows, width, stride) : rows;
      own = run.ranks().share().of(count);
      Interval const taken = stride > 0 ? samples_of(own, width, stride) : own;
      require_memory(concat("matching ", own.size(), " queries"),
                     bytes_of_rows(dataset.info(), taken.size()) + bytes_of_results(own.size()));
      output.require_room(concat(count, " queries"), bytes_of_results(count));
      return dataset.read_rows(taken);
    });

    Array const index(io::ScalarType::i64, along(own.size(), options_.k)),
        distance(io::ScalarType::f64, index.shape());
    auto const& backend = run.backend();
    run.timed(Phase::compute, [&] {
      auto transfers = backend.transfers();
      runtime::match(backend, transfers.in(patterns.ref()), transfers.in(queries.ref()),
                     transfers.out(index.ref()), transfers.out(distance.ref()), options_);
      transfers.fetch_outputs();
    });

    Array const chosen = labels.ref().given() ? labels_at(labels, index) : Array();
    std::map<std::string, io::ArrayRef> results{{"index", index.ref()},
                                                {"distance", distance.ref()}};
    if (labels.ref().given()) results["label"] = chosen.ref();
    run.write_hdf5(
        output,
        [&](io::Hdf5 const& group) {
          for (auto const& [name, array] : results)
            group.create_dataset(name, array.type, along(count, options_.k));
        },
        [&](Blocks const& blocks) {
          for (auto const& [name, array] : results) blocks.write(name, along(own.begin, 0), array);
        });
    run.count("patterns", patterns.shape()[0]);
    run.count("queries", count);
    run.summarise(counted(count, "query", "queries") + " against " +
                  counted(patterns.shape()[0], "pattern"));
  }

 private:
  /// An index and a distance for each.
  double bytes_of_results(std::int64_t queries) const {
    return 16.0 * options_.k * static_cast<double>(queries);
  }

  /// The extents or offsets of a result: those of the queries, and of k unless that is 1.
  detail::Shape along(std::int64_t queries, std::int64_t k) const {
    return options_.k == 1 ? detail::Shape{queries} : detail::Shape{queries, k};
  }

  void read_table(Options const& flags, Array& patterns, Array& labels) {
    if (io::extension_of(patterns_) == ".dat") {
      auto const set = io::read_pattern_set(patterns_);
      patterns = Array(set.patterns, {std::ssize(set.labels), set.width});
      labels = Array(set.labels, {std::ssize(set.labels)});
      if (!flags.given("start")) options_.start = set.start;
      if (!flags.given("end")) options_.end = set.end;
    } else {
      auto const dataset = io::find_dataset(patterns_, 2, 2);
      auto const shape = dataset.info().shape;
      io::require_in(dataset.name(), shape[0] <= 1 << 30 && shape[1] <= 1 << 20, "is ",
                     io::to_string(shape), "; the limit is 2^30 patterns of 2^20 values");
      patterns = dataset.read();
      if (options_.end == -1) options_.end = static_cast<int>(shape[1]);
    }
    if (labels_.empty()) return;
    labels = io::find_dataset(labels_, 1, 1).read();
    detail::require_shape("kernos::match", "labels", labels.ref(), {{patterns.shape()[0]}});
  }

  /// A query without a match gets 0.
  static Array labels_at(Array const& labels, Array const& index) {
    Array chosen(labels.type(), index.shape());
    std::size_t const width = size_of(labels.type());
    std::byte* out = chosen.data();
    for (auto const i : index.as<std::int64_t>()) {
      out = i < 0 ? std::fill_n(out, width, std::byte{})
                  : std::copy_n(labels.data() + i * width, width, out);
    }
    return chosen;
  }

  std::string patterns_, queries_, labels_, output_;
  MatchOptions options_;
};

}  // namespace

std::unique_ptr<Command> match_command() { return std::make_unique<Match>(); }

}  // namespace kernos::cli
