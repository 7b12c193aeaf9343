#include "fuzz/message_mutation.h"

#include <vector>

#include "fuzz/dice.h"
#include "fuzz/harness.h"

namespace kiln::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

/// One value in a message: a field, or an item of a list.
struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index = 0;

  const Reflection& access() const { return *message->GetReflection(); }
  Message& Inner() const {
    return field->is_repeated() ? *access().MutableRepeatedMessage(message, field, index)
                                : *access().MutableMessage(message, field);
  }
  std::string Text() const {
    return field->is_repeated() ? access().GetRepeatedString(*message, field, index)
                                : access().GetString(*message, field);
  }
  /// With the setters of a field and of an item.
  template <typename One, typename Item, typename T>
  void Set(One one, Item item, T value) const {
    field->is_repeated() ? (access().*item)(message, field, index, value)
                         : (access().*one)(message, field, value);
  }
};

void CollectPlaces(Message& message, std::vector<Place>& places) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    // Of a long list, the first items are enough.
    const int items = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    const bool is_message = field->message_type() != nullptr;
    for (int index = 0; index < (is_message ? items : std::min(items, 8)); ++index) {
      const Place place = places.emplace_back(&message, field, index);
      if (is_message) CollectPlaces(place.Inner(), places);
    }
  }
}

void ChangeText(const Place& place, const std::vector<Place>& places, Dice& dice) {
  std::string text = place.Text();
  const Place& other = dice.Pick(places);
  if (other.field->type() == place.field->type() && dice.OneIn(2)) {
    text = other.Text();
  } else if (place.field->type() == FieldDescriptor::TYPE_BYTES && !dice.OneIn(4)) {
    dice.ChangeElement(text);
  } else {
    const size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  }
  place.Set(&Reflection::SetString, &Reflection::SetRepeatedString, text);
}

/// Drops a value, or gives a list one more.
void ChangeStructure(const Place& place, Dice& dice) {
  const auto& [message, field, index] = place;
  const Reflection& access = place.access();
  if (!field->is_repeated()) return access.ClearField(message, field);
  if (field->message_type() != nullptr && dice.OneIn(2)) {
    access.AddMessage(message, field)->CopyFrom(place.Inner());
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && dice.OneIn(2)) {
    access.AddString(message, field, place.Text());
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64 && dice.OneIn(2)) {
    access.AddInt64(message, field, dice.Integer(1));
  } else {
    access.SwapElements(message, field, index, access.FieldSize(*message, field) - 1);
    if (!dice.OneIn(4)) access.RemoveLast(message, field);
  }
}

void ChangeOnePlace(Message& message, Dice& dice) {
  std::vector<Place> places;
  CollectPlaces(message, places);
  if (places.empty()) return;
  // Most places are names and wrappers, and most faults come from numbers.
  const auto is_dull = [](const Place& place) {
    return place.field->message_type() || place.field->type() == FieldDescriptor::TYPE_STRING;
  };
  Place place = dice.Pick(places);
  for (int tries = 0; tries < 3 && is_dull(place); ++tries) place = dice.Pick(places);
  if (dice.OneIn(6)) return ChangeStructure(place, dice);
  switch (place.field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT64:
      return place.Set(&Reflection::SetInt64, &Reflection::SetRepeatedInt64, dice.Integer(3));
    case FieldDescriptor::CPPTYPE_INT32:
      return place.Set(&Reflection::SetInt32, &Reflection::SetRepeatedInt32,
                       static_cast<int32_t>(dice.OneIn(4) ? dice.Integer(3) : dice.Below(28)));
    case FieldDescriptor::CPPTYPE_ENUM:
      return place.Set(&Reflection::SetEnumValue, &Reflection::SetRepeatedEnumValue,
                       static_cast<int>(dice.Below(place.field->enum_type()->value_count())));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return place.Set(&Reflection::SetFloat, &Reflection::SetRepeatedFloat,
                       static_cast<float>(dice.Real()));
    case FieldDescriptor::CPPTYPE_BOOL:
      return place.Set(&Reflection::SetBool, &Reflection::SetRepeatedBool, dice.OneIn(2));
    case FieldDescriptor::CPPTYPE_STRING:
      return ChangeText(place, places, dice);
    default:
      return ChangeStructure(place, dice);
  }
}

}  // namespace

size_t MutateMessage(Message& message, uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  const google::protobuf::LogSilencer quiet;
  Dice dice(seed);
  if (dice.OneIn(8) || !message.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  do {
    ChangeOnePlace(message, dice);
  } while (dice.OneIn(3));
  return HandBack(message.SerializeAsString(), data, size, max_size);
}

}  // namespace kiln::fuzz
