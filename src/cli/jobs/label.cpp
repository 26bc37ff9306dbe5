#include <kernos/label.hpp>

#include "cli/compute.hpp"
#include "io/picture.hpp"

namespace kernos::cli {

/// Whole numbers stay whole, because a double cannot hold every 64-bit pixel.
template <>
struct OptionType<decltype(LabelOptions::background)> {
  using Background = decltype(LabelOptions::background);
  static constexpr char const* placeholder = "V";

  static Background parse(std::string const& text) {
    if (auto const whole = io::parse_number<std::int64_t>(text)) return *whole;
    if (auto const large = io::parse_number<std::uint64_t>(text)) return *large;
    return OptionType<double>::parse(text);
  }

  static std::optional<Value> show(Background const& value) {
    return std::visit([](auto held) { return Value(held); }, value);
  }
};

namespace {

class Label : public Command {
 public:
  About about() const override {
    return {"label", "Number the connected regions of a 2D or 3D image",
            "kernos label scan.h5:/mask -o regions.h5 --connectivity 6"};
  }

  void declare(Options& options) override {
    options.input("image", image_, "FILE.h5 or FILE.h5:/path").positional().required();
    options.output(output_, "FILE.h5[:/group] for /labels, or a picture FILE.png").required();
    options.add("connectivity", connectivity_, "4 or 8; 6, 18 or 26 (default: 8 or 26)");
    options.choice("mode", options_.mode,
                   {{"multi", LabelMode::multi}, {"binary", LabelMode::binary}},
                   "Join equal neighbours only, or all that are not background");
    options.add("background", options_.background, "The value that gets label 0");
  }

  void execute(Run& run) override {
    auto const& output = run.output(output_, {".h5", ".png"});
    auto const image =
        run.timed(Phase::read, [&] { return io::find_dataset(image_, 2, 3).read(); });
    if (connectivity_.value_or(0) == 0) connectivity_ = image.shape().size() == 2 ? 8 : 26;
    options_.connectivity = connectivity_.value_or(0);

    io::Array const labels(io::ScalarType::u32, image.shape());
    std::int64_t count = 0;
    compute(run, [&](auto& device) {
      count =
          detail::label(device.exec, device.in(image.ref()), device.out(labels.ref()), options_);
    });

    if (output.is_hdf5()) {
      run.write_hdf5(output, [&](io::Hdf5 const& group) {
        group.write("labels", labels.ref()).set("count", count);
      });
    } else {
      run.timed(Phase::write, [&] { io::write_label_picture(output.file(), labels.ref()); });
    }
    run.count("pixels", image.size());
    run.count("count", count);
    run.summarise(concat(count, " components in ", io::to_string(image.shape()), " pixels"));
  }

 private:
  std::string image_, output_;
  std::optional<int> connectivity_;
  LabelOptions options_;
};

}  // namespace

std::unique_ptr<Command> label_command() { return std::make_unique<Label>(); }

}  // namespace kernos::cli
