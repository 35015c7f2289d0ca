#include "core/kernels/framework/joined_pieces.h"

#include <algorithm>
#include <cstring>

namespace feedline {

StatusOr<JoinedPieces> JoinedPieces::Allocate(const ElementSpec& element,
                                              const std::vector<bool>& is_wanted, int64_t rows,
                                              int64_t piece_rows, Allocator& memory) {
  JoinedPieces joined;
  joined.is_wanted_ = is_wanted;
  joined.piece_rows_ = piece_rows;
  joined.pieces_.resize(DivideRoundingUp(rows, piece_rows));
  for (const LeafSpec& leaf : element.leaves) {
    const size_t part = joined.whole_.size();
    joined.whole_.resize(part + leaf.parts());
    if (!leaf.is_dense() || !is_wanted[part] || leaf.dtype == DType::kString ||
        !leaf.shape.is_fully_known() || NumValues(leaf.shape.dims()) == 0)
      continue;
    FL_ASSIGN_OR_RETURN(joined.whole_[part],
                        Column::Allocate(leaf.dtype, Layout(rows, leaf.shape.dims()), memory));
  }
  return joined;
}

Columns JoinedPieces::Places(int64_t piece) const {
  Columns places;
  for (const Column& whole : whole_) {
    const int64_t end = std::min((piece + 1) * piece_rows_, whole.rows());
    places.push_back(whole.rows() == 0 ? Column() : whole.Rows(piece * piece_rows_, end));
  }
  return places;
}

void JoinedPieces::Set(int64_t piece, Columns parts) {
  const Columns places = Places(piece);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Column& place = places[i];
    if (place.rows() == 0 || !parts[i].layout().is_uniform() || parts[i].shape(0) != place.shape(0))
      continue;
    if (parts[i].bytes() != place.bytes())
      std::memmove(place.bytes(), parts[i].bytes(), place.bytes(place.rows()) - place.bytes());
    parts[i] = place;
  }
  pieces_[piece] = std::move(parts);
}

StatusOr<Columns> JoinedPieces::Join(Allocator& memory) const {
  Columns outputs = whole_;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_wanted_[i]) continue;
    Columns parts;
    for (const Columns& piece : pieces_) parts.push_back(piece[i]);
    // A declared shape may be wrong.
    const auto is_in_place = [&](const Column& part) {
      return part.layout().is_uniform() && part.shape(0) == whole_[i].shape(0);
    };
    if (whole_[i].rows() > 0 && std::all_of(parts.begin(), parts.end(), is_in_place)) continue;
    FL_ASSIGN_OR_RETURN(outputs[i], Concatenate(parts, memory));
  }
  return outputs;
}

StatusOr<Buffer> PlaceAllocator::AllocateNumbers(int64_t size) {
  if (size != place_.bytes(place_.rows()) - place_.bytes() ||
      reinterpret_cast<uintptr_t>(place_.bytes()) % kAlignment != 0 || is_taken_.exchange(true))
    return others_.AllocateNumbers(size);
  return place_.buffer();
}

}  // namespace feedline
