#include "array.hpp"

#include <cstring>

namespace tenon::reference {

int64_t Array::size(int64_t first, int64_t last) const {
  return element_count(ShapeView(shape).subspan(first, last - first));
}

template <class Wide>
Wide Array::get(int64_t offset) const {
  // A file may hold any byte where a bool should be.
  if (dtype == DType::boolean) return data[offset] == std::byte{0} ? 0 : 1;
  return visit_dtype(dtype, [&]<class T>(T) {
    return element_cast<Wide>(reinterpret_cast<const T*>(data)[offset]);
  });
}

template <class Wide>
void Array::set(int64_t offset, Wide value) const {
  visit_dtype(dtype,
              [&]<class T>(T) { reinterpret_cast<T*>(data)[offset] = element_cast<T>(value); });
}

template double Array::get(int64_t) const;
template int64_t Array::get(int64_t) const;
template uint64_t Array::get(int64_t) const;
template void Array::set(int64_t, double) const;
template void Array::set(int64_t, int64_t) const;
template void Array::set(int64_t, uint64_t) const;

void Array::copy(int64_t offset, const Array& from, int64_t from_offset) const {
  const int64_t bytes = size_of(dtype);
  std::memcpy(data + offset * bytes, from.data + from_offset * bytes, bytes);
}

Indices::Iterator Indices::begin() {
  index_.assign(shape_.size(), 0);
  left_ = element_count(shape_);
  return Iterator(*this);
}

void Indices::advance() {
  --left_;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    if (++index_[axis] < shape_[axis]) return;
    index_[axis] = 0;
  }
}

void copy_strided(const Shape& shape, const Array& to, int64_t to_offset, const Shape& to_strides,
                  const Array& from, int64_t from_offset, const Shape& from_strides) {
  for (const Shape& index : Indices(shape)) {
    to.copy(to_offset + offset_of(index, to_strides), from,
            from_offset + offset_of(index, from_strides));
  }
}

}  // namespace tenon::reference
