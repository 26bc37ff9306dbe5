// The answers that need no library. crs_gdal.cpp has the others.

#include "io/geo/crs.hpp"

namespace kernos::io {
namespace {

bool may_differ(Crs const& a, Crs const& b) {
  return !a.definition.empty() && !b.definition.empty() && a != b;
}

}  // namespace

Crs crs_from(std::string const& text) {
  return text == wgs84().definition ? wgs84() : proj::read(text);
}

std::optional<int> epsg_of(Crs const& crs) { return crs == wgs84() ? 4326 : proj::code_of(crs); }

std::string describe(Crs const& crs) {
  return crs.definition.empty() ? "none"
         : crs == wgs84()       ? "WGS 84 (EPSG:4326)"
                                : proj::title_of(crs);
}

bool contradict(Crs const& a, Crs const& b) { return may_differ(a, b) && proj::differ(a, b); }

bool heights_contradict(Crs const& a, Crs const& b) {
  return may_differ(a, b) && proj::heights_differ(a, b);
}

Crs with_heights_of(Crs const& horizontal, Crs const& heights) {
  return may_differ(horizontal, heights) && heights != wgs84() ? proj::compound(horizontal, heights)
                                                               : horizontal;
}

Crs without_heights(Crs const& crs) {
  // WKT 1 has COMPD_CS, and WKT 2 has COMPOUNDCRS.
  return crs.definition.starts_with("COMP") ? proj::horizontal_part(crs) : crs;
}

}  // namespace kernos::io
