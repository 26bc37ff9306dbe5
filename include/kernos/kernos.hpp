#pragma once

#include <kernos/commit.hpp>
#include <kernos/forest.hpp>
#include <kernos/interpolate.hpp>
#include <kernos/label.hpp>
#include <kernos/match.hpp>
#include <kernos/teletext.hpp>
#include <kernos/version.hpp>
