#include "io/geo/crs.hpp"

#include <algorithm>
#include <array>

#include "io/base/names.hpp"

namespace kernos::io {
namespace {

constexpr std::uint16_t model_key = 1024, raster_key = 1025, geographic_key = 2048,
                        projected_key = 3072, citation_key = 3073, text_tag = 34737;
constexpr std::uint16_t projected_model = 1, geographic_model = 2, user_defined = 32767;
constexpr std::string_view wkt_citation = "ESRI PE String = ";

/// GeoTIFF files a code under its kind. These are where each run of geographic codes begins and
/// where it has ended, among the geographic and projected systems of the EPSG dataset 11.022.
constexpr auto geographic_runs = std::to_array<std::uint16_t>(
    {3819,  3825,  3888,  3890,  3906,  3907,  4001,  4026,  4027,  4037,  4040,  4048,  4052,
     4056,  4074,  4082,  4120,  4217,  4218,  4389,  4463,  4467,  4469,  4471,  4472,  4473,
     4475,  4484,  4490,  4491,  4555,  4559,  4600,  4647,  4657,  4766,  4801,  4812,  4813,
     4822,  4823,  4825,  4883,  5014,  5132,  5133,  5228,  5234,  5245,  5247,  5251,  5253,
     5263,  5265,  5323,  5325,  5340,  5343,  5353,  5355,  5359,  5361,  5364,  5366,  5370,
     5382,  5392,  5394,  5451,  5452,  5464,  5465,  5467,  5468,  5488,  5490,  5524,  5528,
     5545,  5547,  5560,  5562,  5592,  5594,  5681,  5682,  5830,  5831,  5885,  5887,  6134,
     6136,  6207,  6208,  6310,  6312,  6318,  6326,  6364,  6366,  6667,  6669,  6705,  6707,
     6782,  6784,  6881,  6884,  6892,  6895,  6979,  6984,  6986,  6991,  7034,  7043,  7072,
     7074,  7084,  7089,  7133,  7140,  7372,  7374,  7657,  7687,  7797,  7799,  7816,  7817,
     7843,  7845,  7880,  7882,  7885,  7887,  7900,  7932,  8042,  8044,  8085,  8087,  8231,
     8256,  8351,  8352,  8399,  8432,  8449,  8450,  8542,  8546,  8684,  8686,  8694,  8819,
     8860,  8903,  8906,  8908,  8916,  8950,  8972,  9020,  9053,  9141,  9147,  9149,  9152,
     9154,  9183,  9185,  9248,  9249,  9251,  9252,  9253,  9254,  9267,  9268,  9293,  9295,
     9299,  9300,  9308,  9310,  9332,  9334,  9364,  9365,  9372,  9373,  9379,  9385,  9403,
     9404,  9453,  9454,  9469,  9471,  9474,  9476,  9546,  9548,  9695,  9697,  9701,  9703,
     9739,  9740,  9754,  9759,  9763,  9764,  9776,  9785,  9866,  9867,  9871,  9872,  9893,
     9894,  9939,  9940,  9964,  9965,  9969,  9970,  9974,  9975,  9989,  10159, 10175, 10179,
     10185, 10186, 10191, 10192, 10196, 10197, 10204, 10205, 10209, 10210, 10214, 10215, 10219,
     10220, 10224, 10225, 10229, 10230, 10237, 10238, 10249, 10250, 10252, 10253, 10256, 10257,
     10260, 10261, 10265, 10266, 10268, 10269, 10272, 10273, 10277, 10278, 10283, 10285, 10298,
     10306, 10307, 10313, 10327, 10329, 10345, 10415, 10468, 10469, 10474, 10476, 10570, 10572,
     10605, 10607, 10623, 10624, 10628, 10629, 10670, 10674, 20033, 20042, 20045, 20047});

/// From the first of the keywords to its closing bracket; empty if there is none.
std::string_view node(std::string_view wkt, std::initializer_list<std::string_view> keywords) {
  auto begin = wkt.size();
  for (auto const keyword : keywords) begin = std::min(begin, wkt.find(keyword));
  wkt.remove_prefix(begin);
  int depth = 0;
  for (std::size_t i = 0; i < wkt.size(); ++i) {
    depth += (wkt[i] == '[') - (wkt[i] == ']');
    if (wkt[i] == ']' && depth == 0) return wkt.substr(0, i + 1);
  }
  return {};
}

/// A node's own code, not that of one of its parts; or 0.
int epsg_code_of(std::string_view wkt) {
  int depth = 0;
  for (std::size_t i = 0; i < wkt.size(); ++i) {
    depth += (wkt[i] == '[') - (wkt[i] == ']');
    auto const rest = wkt.substr(i);
    if (depth == 1 && (rest.starts_with("AUTHORITY[\"EPSG\"") || rest.starts_with("ID[\"EPSG\"")))
      return parse_number<int>(split(rest, ",]").at(1)).value_or(0);
  }
  return 0;
}

Crs with_code(std::uint16_t code, bool geographic) {
  return {{1, 1, 0, 3,                                                        //
           model_key, 0, 1, geographic ? geographic_model : projected_model,  //
           raster_key, 0, 1, 1,                                               //
           geographic ? geographic_key : projected_key, 0, 1, code},
          {},
          {}};
}

bool is_code(std::int64_t code) { return code >= 1024 && code < user_defined; }

}  // namespace

Crs Crs::from_epsg(std::int64_t code) {
  require<OptionError>(is_code(code), "the EPSG code is ", code, "; expected 1024 to 32766");
  auto const bounds = std::ranges::upper_bound(geographic_runs, code) - geographic_runs.begin();
  return with_code(code, bounds % 2 == 1);
}

Crs Crs::from_wkt(std::string_view wkt) {
  wkt = node(wkt, {"PROJCS[", "PROJCRS[", "GEOGCS[", "GEOGCRS["});
  if (wkt.empty() || wkt.size() > 60000) return {};
  if (int const code = epsg_code_of(wkt); is_code(code))
    return with_code(code, wkt.starts_with("GEOG"));
  // GDAL and ArcGIS read the text from this key.
  auto const text = concat(wkt_citation, wkt, '|');
  return {{1, 1, 0, 3,                     //
           model_key, 0, 1, user_defined,  //
           raster_key, 0, 1, 1,            //
           citation_key, text_tag, static_cast<std::uint16_t>(text.size()), 0},
          {},
          text};
}

int Crs::key(int id) const {
  for (std::size_t i = 4; i + 4 <= keys.size(); i += 4) {
    if (keys[i] == id && keys[i + 1] == 0) return keys[i + 3];
  }
  return 0;
}

bool Crs::geographic() const {
  if (key(model_key) == 0) return key(geographic_key) != 0 && key(projected_key) == 0;
  return key(model_key) == geographic_model ||
         text.find(concat(wkt_citation, "GEOG")) != std::string::npos;
}

std::optional<int> Crs::epsg() const {
  int const code = key(geographic() ? geographic_key : projected_key);
  return is_code(code) ? std::optional(code) : std::nullopt;
}

std::string Crs::describe() const {
  if (empty() || (keys.size() <= 8 && key(raster_key) != 0)) return "none";
  auto const code = epsg();
  return concat(code ? concat("EPSG:", *code) : "user-defined",
                geographic() ? ", geographic" : ", projected");
}

}  // namespace kernos::io
