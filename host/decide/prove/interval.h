// The names under which the stages that decide use intervals.
#pragma once

#include "term/interval.h"

namespace kerneq::prove {

using term::greater;
using term::hull;
using term::Interval;
using term::inverse;
using term::magnitude;
using term::meet;

}  // namespace kerneq::prove
