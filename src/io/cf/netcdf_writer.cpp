#include "io/cf/netcdf_writer.hpp"

#include <kernos/config.hpp>

#include "io/cf/netcdf_library.hpp"

namespace kernos::io {
namespace {

void put_attributes(NetcdfFile const& file, int variable, nc_type own,
                    Attributes const& attributes) {
  for (auto const& [key, value] : attributes) {
    if (auto const* const text = std::get_if<std::string>(&value)) {
      file.check(
          KERNOS_NC(nc_put_att_text)(file.id, variable, key.c_str(), text->size(), text->data()));
      continue;
    }
    auto const numbers = cf::numbers_in(attributes, key);
    nc_type const type = key == "_FillValue" || key == "flag_values" ? own : NC_DOUBLE;
    file.check(KERNOS_NC(nc_put_att_double)(file.id, variable, key.c_str(), type, numbers.size(),
                                            numbers.data()));
  }
}

int define(NetcdfFile const& file, cf::Member const& member) {
  std::vector<int> dimensions(member.shape.size());
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    char const* const name = member.dimensions[i].c_str();
    if (KERNOS_NC(nc_inq_dimid)(file.id, name, &dimensions[i]) != NC_NOERR)
      file.check(KERNOS_NC(nc_def_dim)(file.id, name, member.shape[i], &dimensions[i]));
  }
  nc_type const type =
      member.type ? netcdf_types.at(static_cast<std::size_t>(*member.type)) : NC_STRING;
  int variable = 0;
  file.check(KERNOS_NC(nc_def_var)(file.id, member.name.c_str(), type,
                                   static_cast<int>(dimensions.size()), dimensions.data(),
                                   &variable));
  // Every value is written, so none need be filled in first.
  if (member.type) file.check(KERNOS_NC(nc_def_var_fill)(file.id, variable, NC_NOFILL, nullptr));
  if (member.type && is_integer(*member.type) && !member.read && product(member.shape) > 0) {
    file.check(KERNOS_NC(nc_def_var_chunking)(file.id, variable, NC_CHUNKED,
                                              as_sizes(chunk_shape_for(member.shape)).data()));
    file.check(KERNOS_NC(nc_def_var_deflate)(file.id, variable, 0, 1, 1));
  }
  put_attributes(file, variable, type, member.attributes);
  return variable;
}

}  // namespace

NetcdfWriter::NetcdfWriter(PendingFile const& file, std::vector<cf::Member> const& members)
    : file_(std::make_shared<NetcdfFile>(file.target(), "cannot be written")) {
  LibraryCalls const calls;
  file_->check(
      KERNOS_NC(nc_create)(absolute(file.path()).c_str(), NC_NETCDF4 | NC_CLOBBER, &file_->id));
  put_attributes(*file_, NC_GLOBAL, NC_DOUBLE,
                 {{"Conventions", "CF-1.9"}, {"source", "Kernos " KERNOS_VERSION}});
  for (auto const& member : members) variables_.push_back(define(*file_, member));
  file_->check(KERNOS_NC(nc_enddef)(file_->id));
  for (std::size_t i = 0; i < members.size(); ++i) {
    Box const whole = Box::whole(members[i].shape);
    if (members[i].read) write(i, whole, members[i].read(whole).data());
    if (!members[i].read_text) continue;
    auto const texts = members[i].read_text();
    std::vector<char const*> pointers(texts.size());
    std::ranges::transform(texts, pointers.begin(), [](auto const& text) { return text.c_str(); });
    write(i, whole, static_cast<void const*>(pointers.data()));
  }
}

void NetcdfWriter::write(std::size_t member, Box const& box, void const* values) const {
  LibraryCalls const calls;
  file_->check(KERNOS_NC(nc_put_vara)(file_->id, variables_.at(member), as_sizes(box.start).data(),
                                      as_sizes(box.shape).data(), values));
}

void NetcdfWriter::finish() const {
  LibraryCalls const calls;
  file_->close();
}

}  // namespace kernos::io
