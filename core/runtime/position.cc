#include "core/runtime/position.h"

#include "core/runtime/iterator.h"

namespace feedline {

void Position::Field(int64_t& value) {
  if (!restoring_) return fields_.push_back(value);
  Require(next_ < fields_.size());
  value = ok_ ? fields_[next_++] : 0;
}

Position& Position::Count(int64_t& value, int64_t most) {
  Field(value);
  Require(value >= 0 && value <= most);
  if (restoring_ && !ok_) value = 0;
  return *this;
}

Position& Position::Counts(std::vector<int64_t>& values) {
  for (int64_t& value : values) Count(value);
  return *this;
}

Position& Position::Flag(bool& value) {
  int64_t field = value ? 1 : 0;
  Count(field, 1);
  value = field == 1;
  return *this;
}

Position& Position::Bits(uint64_t& value) {
  auto field = static_cast<int64_t>(value);
  Field(field);
  value = static_cast<uint64_t>(field);
  return *this;
}

Position& Position::Input(Iterator& input) {
  if (ok_) input.Visit(*this);
  return *this;
}

Position& Position::Require(bool condition) {
  ok_ = ok_ && condition;
  return *this;
}

void Position::NeedsCatchUp(Iterator& iterator) {
  if (restoring_) lagging_.push_back(&iterator);
}

}  // namespace feedline
