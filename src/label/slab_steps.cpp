// The kernels that extract a slab's faces and nodes for the merge graph, and that apply the merged
// labels to the slab's runs.

#include "label/slab_steps.hpp"

#include "core/ranks/exchange.hpp"

namespace kernos::detail::label {
namespace {

struct FaceReader {
  LocalComponents local;
  Pixels image;
  Index plane;
  int across, value_bytes;
  bool by_pixel;  // with a tolerance, a run's values differ

  /// Calls visit(FaceRun) for each run in a word of the plane.
  template <class Visit>
  KOKKOS_FUNCTION void each(Index word, Visit const& visit) const {
    Runs const& runs = local.labelling.runs;
    Index const row = word / runs.frame.words_per_row;
    Triple first{row, row, word % runs.frame.words_per_row * word_bits};
    first[across] = plane;
    runs.each_segment(runs.frame.cursor(first), [&](Segment const& part) {
      Index const step = by_pixel ? 1 : part.length;
      for (Triple at = part.start; at[2] < part.start[2] + part.length; at[2] += step) {
        FaceRun face_run{row,
                         at[2],
                         at[2] + step,
                         local.pixels_before + local.labelling.label_of_run[part.run],
                         0,
                         local.winding != nullptr ? local.winding[part.run] : Winding{}};
        memcpy(&face_run.value,
               static_cast<char const*>(image.data) + image.offset(at) * value_bytes, value_bytes);
        visit(face_run);
      }
    });
  }
};

/// Finds a local component's node in the merge graph, if it has one. The others are filtered within
/// the slab. Local component i has label i + 1.
template <class E>
struct NodeLookup {
  Vector<MergeNode, E> nodes;
  Vector<int, E> node_of;  // or -1
  Size const* sizes;
  Index min_size;
  bool clear_border, nodes_only;

  KOKKOS_FUNCTION bool is_kept_here(Index i) const {
    if (node_of(i) >= 0) return nodes(node_of(i)).is_first;
    if (sizes == nullptr) return true;
    return !nodes_only && sizes[i].area >= min_size && !(clear_border && sizes[i].on_border != 0);
  }
};

template <class E>
NodeLookup<E> lookup_of(E const& exec, LocalComponents const& local, LabelOptions const& options,
                        std::span<MergeNode const> nodes) {
  NodeLookup<E> const lookup{upload(exec, "kernos::label::nodes", nodes.data(), std::ssize(nodes)),
                             filled<int>(exec, "kernos::label::node_of", local.labelling.count, -1),
                             local.sizes,
                             options.min_size,
                             options.clear_border,
                             options.keep_largest > 0};
  Index const first = local.pixels_before + 1;
  for_each(
      exec, "kernos::label::node_of", length(lookup.nodes),
      KOKKOS_LAMBDA(Index m) { lookup.node_of(lookup.nodes(m).id - first) = static_cast<int>(m); });
  return lookup;
}

}  // namespace

template <class E>
Face face_of(E const& exec, LocalComponents const& local, Seam const& seam, Pixels const& image,
             Index plane) {
  FaceReader const reader{local,
                          image,
                          plane,
                          seam.across,
                          static_cast<int>(size_of(image.type)),
                          seam.options.tolerance > 0};
  Index const words = seam.whole.extent[1 - seam.across] * seam.whole.words_per_row;
  auto const offsets = offsets_of(
      exec, "kernos::label::face", words, KOKKOS_LAMBDA(Index word) {
        Index count = 0;
        reader.each(word, [&](FaceRun const&) { ++count; });
        return count;
      });
  auto const face = allocate<FaceRun>(exec, "kernos::label::face", offsets.total);
  for_each(
      exec, "kernos::label::face", words, KOKKOS_LAMBDA(Index word) {
        Index next = offsets.begin(word);
        reader.each(word, [&](FaceRun const& face_run) { face(next++) = face_run; });
      });
  return to_host(exec, face);
}

template <class E>
Index describe_nodes(E const& exec, LocalComponents const& local, LabelOptions const& options,
                     std::span<MergeNode> nodes) {
  auto const lookup = lookup_of(exec, local, options, nodes);
  unsigned const* const wraps = local.wraps;
  Index const kept = scan(
      exec, "kernos::label::describe_nodes", local.labelling.count,
      KOKKOS_LAMBDA(Index i) { return Index{lookup.is_kept_here(i)}; },
      KOKKOS_LAMBDA(Index i, Index before) {
        if (lookup.node_of(i) < 0) return;
        MergeNode& node = lookup.nodes(lookup.node_of(i));
        node.before = before;
        if (lookup.sizes != nullptr) {
          node.area = lookup.sizes[i].area;
          node.on_border = lookup.sizes[i].on_border;
        }
        if (wraps != nullptr) node.wraps = wraps[i];
      });
  download(exec, lookup.nodes.data(), length(lookup.nodes), nodes.data());
  return kept;
}

template <class E>
void renumber_slab(E const& exec, LocalComponents const& local, LabelOptions const& options,
                   Numbering const& numbering, Ids const& painted) {
  auto const lookup = lookup_of(exec, local, options, numbering.nodes);
  auto const ghosts =
      upload(exec, "kernos::label::ghosts", numbering.shared.data(), numbering.ghosts());
  auto const label_of = allocate<Index>(exec, "kernos::label::labels", local.labelling.count);
  Index const labels_before = numbering.labels_before, rows = numbering.rows;
  scan(
      exec, "kernos::label::number_local_components", length(label_of),
      KOKKOS_LAMBDA(Index i) { return Index{lookup.is_kept_here(i)}; },
      KOKKOS_LAMBDA(Index i, Index before) {
        label_of(i) = lookup.node_of(i) >= 0   ? lookup.nodes(lookup.node_of(i)).label
                      : lookup.is_kept_here(i) ? labels_before + before + 1
                                               : 0;
      });
  Ids const of_run = local.labelling.label_of_run;
  for_each(
      exec, "kernos::label::renumber", local.labelling.runs.count + 1, KOKKOS_LAMBDA(Index run) {
        Index const label = run == 0 ? 0 : label_of(of_run[run] - 1);
        painted.set(run, label);
        auto const is_less = [&](Index i) { return ghosts(i) < label; };
        of_run.set(run, label == 0 ? 0
                        : label > labels_before
                            ? label - labels_before
                            : rows + 1 + partition_index<Index>(0, length(ghosts), is_less));
      });
  fence(exec, "kernos::label::renumber");
}

#define KERNOS_INSTANTIATE(E)                                                                 \
  template Face face_of(E const&, LocalComponents const&, Seam const&, Pixels const&, Index); \
  template Index describe_nodes(E const&, LocalComponents const&, LabelOptions const&,        \
                                std::span<MergeNode>);                                        \
  template void renumber_slab(E const&, LocalComponents const&, LabelOptions const&,          \
                              Numbering const&, Ids const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
