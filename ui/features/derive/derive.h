#pragma once

#include "ui/state/feature.h"

// Formulas and spectra.
namespace tensorloupe::ui {

Feature derive_feature();
std::unique_ptr<Panel> make_spectrum_panel();

}  // namespace tensorloupe::ui
