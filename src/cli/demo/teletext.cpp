#include <fmt/format.h>

#include <kernos/types/teletext.hpp>

#include "cli/demo/demo.hpp"

namespace kernos::cli {

Outcome demo_match_and_teletext(Demo& demo) {
  Outcome const matched = demo_match(demo);
  demo.run("teletext simulate -o @tape.vbi --sent @sent.t42 --frames 100");
  demo.run("teletext deconvolve @tape.vbi -k -o @tape.t42");
  demo.run("teletext pages @tape.t42 -o @pages");

  auto const sent = io::read_file(demo.path("sent.t42")),
             found = io::read_file(demo.path("tape.t42"));
  std::size_t wrong = sent.size() == found.size() ? 0 : sent.size();
  for (std::size_t i = 0; i < std::min(sent.size(), found.size()); ++i)
    wrong += sent[i] != found[i] ? 1 : 0;
  return {matched.passed && wrong <= sent.size() / 1000,
          fmt::format("{}. Teletext from {} lines of tape; {} bytes wrong", matched.text,
                      sent.size() / teletext::packet_size, wrong)};
}

}  // namespace kernos::cli
