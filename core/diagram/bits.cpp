#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/diagram/cells.h"
#include "core/diagram/diagram.h"
#include "core/memory/bit_fields.h"
#include "core/memory/block_bits.h"

namespace tensorloupe {
namespace {

using Part = BitFields::Part;
using Use = BlockBits::Use;

Rgb part_color(Part part) { return category_color(part == Part::sign ? 0 : part == Part::exponent ? 1 : 2); }

void draw_bit(Sheet& sheet, const Rect& rect, bool is_set, Rgb color) {
  const Rgb shade = is_set ? color : mixed(sheet.ink.background, color, 0.25F);
  const float gap = rect.width() >= 7 ? 1 : 0;
  sheet.fill({rect.left, rect.top, rect.right - gap, rect.bottom}, shade, rect.width() >= 12 ? 2 : 0);
  if (rect.width() < 8 || rect.height() < 12) return;
  const float size = std::floor(std::min({rect.width() * 1.5F, rect.height() * 0.8F, 22.0F}));
  sheet.text({rect.centre().x - gap / 2, rect.centre().y}, is_set ? "1" : "0",
             {Face::number, size, ink_on(shade), 0.5F});
}

// Returns where each field begins.
std::vector<float> draw_fields(Sheet& sheet, const BitFields& bits, Rect row, float bit_width) {
  std::vector<float> starts;
  for (const BitFields::Field& field : bits.fields) {
    starts.push_back(row.left);
    for (const char digit : field.digits())
      draw_bit(sheet, row.cut_left(bit_width), digit == '1', part_color(field.part));
    row.cut_left(4);
  }
  return starts;
}

void draw_number(Sheet& sheet, Rect& area, Element element, const std::string& prefix) {
  const BitFields bits(element);
  const int width = info(element.dtype).encoding.bits;
  const std::vector<float> starts =
      draw_fields(sheet, bits, area.cut_top(34), std::floor(std::min((area.width() - 8) / width, 32.0F)));
  const Rect captions = area.cut_top(46);
  float free_from = captions.left;
  for (size_t i = 0; i < bits.fields.size(); ++i) {
    const BitFields::Field& field = bits.fields[i];
    const float left = std::max(starts[i], free_from);
    TextStyle name = sheet.strong(13);
    name.paint = mixed(part_color(field.part), sheet.ink.text, 0.3F);
    const float room = captions.right - left;
    free_from = left + 12 +
                std::max(sheet.text_within({left, captions.top + 12}, part_name(field.part), name, room),
                         sheet.text_within({left, captions.top + 30}, field.meaning, sheet.number(15), room));
    sheet.facts[prefix + std::string(part_name(field.part))] = field.digits();
  }
  sheet.state(prefix + "bit formula", area.cut_top(26), bits.formula, sheet.number(19));
  sheet.state(prefix + "bit remark", area.cut_top(22), bits.remark, sheet.label());
  area.cut_top(12);
}

void draw_other_types(Sheet& sheet, Rect area, Element element) {
  constexpr std::array kTypes{DType::f32, DType::bf16, DType::f16, DType::f8_e4m3, DType::f8_e5m2};
  const float pitch = std::min(std::floor((area.height() - 24) / kTypes.size()), 28.0F);
  if (pitch < 15) return;
  sheet.heading(area, "In other types", "what this value becomes");
  const float bit_width = std::floor(std::min((area.width() - 66 - 170) / 32, 16.0F));
  for (const DType dtype : kTypes) {
    Rect row = area.cut_top(pitch);
    row.cut_bottom(3);
    const Element rounded = cast(element, dtype);
    sheet.text(row.cut_left(66).at(0, 0.5F), info(dtype).name, sheet.number());
    draw_fields(sheet, BitFields(rounded), row.cut_left(32 * bit_width + 20), bit_width);
    TextStyle style = sheet.number();
    if (rounded.value() != element.value() && !std::isnan(element.value())) style.paint = sheet.ink.warning;
    sheet.state(fmt("as {}", info(dtype).name), row, exact_text(rounded), style);
  }
}

Rgb use_color(const Sheet& sheet, Use use) {
  return use == Use::unused ? sheet.ink.faint : category_color(use == Use::code ? 2 : use == Use::group_scale ? 4 : 1);
}

void draw_block_legend(Sheet& sheet, Rect line, const BlockBits& bits, int count) {
  for (const auto& [use, name] : {std::pair(Use::block_scale, "block's scale"),
                                  {Use::group_scale, "groups' scales"},
                                  {Use::code, "codes"},
                                  {Use::unused, "not decoded"}}) {
    int total = 0;
    for (int bit = 0; bit < count; ++bit) total += bits.use(bit) == use ? 1 : 0;
    if (total == 0) continue;
    sheet.dot(line.cut_left(16).at(0.35F, 0.5F), 5, use_color(sheet, use));
    const std::string text = fmt("{}: {} bits", name, total);
    line.cut_left(sheet.text_within(line.at(0, 0.5F), text, sheet.label(), line.width()) + 14);
    sheet.facts["block legend"] += text + "; ";
  }
}

// Each byte in hexadecimal over its bits, the highest first. Those that the element needs stand out.
void draw_block(Sheet& sheet, Rect area, int64_t slot) {
  const MemoryModel& model = *sheet.scene.model;
  const BlockType& type = block_type(model.dtype());
  const BlockBits& bits = BlockBits::of(type.dtype);
  const auto place = static_cast<int>(slot % type.elements);
  const int64_t first_byte = slot / type.elements * type.bytes;
  sheet.state(
      "block", area.cut_top(22),
      fmt("Place {} of block {}: {} elements in {} bytes, {} bits each. It needs the bright bits.", place,
          with_commas(slot / type.elements), type.elements, type.bytes, short_real(8.0 * type.bytes / type.elements)),
      {Face::label, 14, sheet.ink.text});
  const Tensor block = allocate_tensor(Device::cpu, type.dtype, {type.elements});
  bool is_read = true;
  for (int byte = 0; byte < type.bytes; ++byte) {
    const std::optional<Element> stored = sheet.read(model.buffer().storage, DType::u8, first_byte + byte);
    is_read = is_read && stored;
    if (stored) stored->store(block.storage.data() + byte);
  }
  if (!is_read) return;
  sheet.state("bit formula", area.cut_top(28), block_formula(block_facts(block, place)), sheet.number(19));
  draw_block_legend(sheet, area.cut_top(26), bits, type.bytes * 8);
  const int across = type.bytes <= 40 ? 6 : area.height() > 300 && type.bytes <= 150 ? 12 : 16;
  const Point size{std::floor(area.width() / across),
                   std::floor(std::min(area.height() / divide_up(type.bytes, across), 48.0F))};
  for (int byte = 0; byte < type.bytes; ++byte) {
    const int line = byte / across;
    Rect rect = Rect::sized(area.left + size.x * (byte % across), area.top + size.y * line, size.x - 5, size.y - 4);
    const auto stored = static_cast<unsigned>(block.storage.data()[byte]);
    const std::string hex = fmt("{:02X}", stored);
    sheet.facts["block bytes"] += hex;
    Rect row = rect.cut_bottom(std::max(rect.height() - 15, 3.0F));
    const float bit_width = row.width() / 8;
    bool is_needed = false;
    for (int bit = 7; bit >= 0; --bit) {
      const Rect cell = row.cut_left(bit_width);
      const Rgb color = use_color(sheet, bits.use(8 * byte + bit));
      const bool is_own = bits.affects(8 * byte + bit, place);
      is_needed = is_needed || is_own;
      const Rgb shade = is_own ? color : mixed(sheet.ink.background, color, 0.3F);
      sheet.fill({cell.left, cell.top, cell.right - (bit_width >= 7 ? 1 : 0), cell.bottom}, shade);
      if (bit_width < 7 || cell.height() < 12) continue;
      sheet.text(cell.centre(), (stored >> bit & 1) != 0 ? "1" : "0",
                 {Face::number, 13, is_own ? ink_on(shade) : sheet.ink.faint, 0.5F});
    }
    if (rect.height() >= 9)
      sheet.text(rect.centre(), hex, {Face::number, 13, is_needed ? sheet.ink.text : sheet.ink.faint, 0.5F});
  }
}

void draw_grid(Sheet& sheet, Rect area) {
  const Scene& scene = sheet.scene;
  const MemoryModel& model = *scene.model;
  sheet.heading(area, "By index", scene.is_slide ? "" : "point at a cell");
  const CellGrid grid(model.shape(), scene.axes, area, scene.anchor, 16);
  grid.draw_rulers(sheet);
  const Tinter tinter(sheet, model, grid);
  for (const auto& [index, rect] : grid.cells()) {
    const int64_t slot = model.addressing().slot_of(index);
    const std::optional<Element> value = sheet.value_at(model, slot);
    draw_cell(sheet, rect, tinter.color(index, slot, value), value);
  }
  finish_grid(sheet, grid);
}

}  // namespace

void draw_bits(Sheet& sheet, Rect area) {
  const Scene& scene = sheet.scene;
  const MemoryModel& model = *scene.model;
  const int64_t columns = model.shape().empty() ? 1 : model.shape().back();
  const int64_t rows = element_count(model.shape()) / columns;
  const bool is_short_list = model.shape().size() <= 2 && rows <= 2 && columns <= 32 && area.height() > 300;
  draw_grid(sheet, is_short_list ? area.cut_top(rows == 1 ? 84 : 100) : area.cut_left(area.width() * 0.3F));
  if (is_short_list) {
    area.cut_top(10);
  } else {
    area.cut_left(20);
  }
  const Index index = scene.focus().value_or(scene.anchor);
  const int64_t slot = model.addressing().slot_of(index);
  const std::optional<Element> element = sheet.value_at(model, slot);
  const bool has_blocks = is_block_type(model.dtype());
  const std::string title = fmt("[{}]{}", join(index, ", "), element ? " = " + plain_text(*element) : "");
  const bool shows_code = element && !has_blocks && !scene.choices.conceals;
  sheet.heading(area, title, fmt("{}  {}", info(model.dtype()).name, shows_code ? bits_text(*element) : ""));
  if (element) sheet.facts["value"] = plain_text(*element);
  if (scene.choices.conceals) return sheet.veil(area);
  if (has_blocks) return draw_block(sheet, area, slot);
  if (!element) return;
  if (is_complex(element->dtype)) {
    sheet.heading(area, "", "real part");
    draw_number(sheet, area, element->real_part(), "");
    if (area.height() < 120) return;
    sheet.heading(area, "", "imaginary part");
    return draw_number(sheet, area, element->imaginary_part(), "imaginary ");
  }
  draw_number(sheet, area, *element, "");
  if (info(element->dtype).encoding.kind == Kind::floating) draw_other_types(sheet, area, *element);
}

}  // namespace tensorloupe
