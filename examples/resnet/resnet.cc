// Builds ResNet-18 by hand, with made-up weights, and writes OUTPUT.air and OUTPUT.om.
//
//   resnet NCHW|NHWC OUTPUT

#include <cmath>
#include <cstdio>

#include "all_ops.h"
#include "ge/ge_ir_build.h"

namespace {

typedef std::vector<int64_t> Dims;

class ResNet {
 public:
  explicit ResNet(const std::string& layout)
      : layout_(layout), format_(layout == "NHWC" ? ge::FORMAT_NHWC : ge::FORMAT_NCHW) {}

  ge::Graph Build() {
    ge::op::Data image("image");
    image.update_input_desc_x(ge::TensorDesc(ge::Shape(InLayout(3, 224)), format_, ge::DT_FLOAT));
    ge::Operator x = ge::op::Relu().set_input_x(ConvAndNorm(image, 3, 64, 7, 2));
    x = ge::op::MaxPoolV3()
            .set_input_x(x)
            .set_attr_ksize(InLayout(1, 3))
            .set_attr_strides(InLayout(1, 2))
            .set_attr_pads({1, 1, 1, 1})
            .set_attr_data_format(layout_);
    int64_t channels = 64;
    for (const int64_t width : {64, 64, 128, 128, 256, 256, 512, 512}) {
      x = Block(x, channels, width);
      channels = width;
    }
    x = ge::op::ReduceMeanD().set_input_x(x).set_attr_axes(layout_ == "NHWC" ? Dims{1, 2}
                                                                             : Dims{2, 3});
    ge::op::FullyConnection scores("scores");
    scores.set_input_x(x).set_attr_num_output(1000);
    scores.set_input_w(Weights({1000, 512}, 0, 0.1f));
    scores.set_input_b(Weights({1000}, 0, 0.1f));
    return ge::Graph("resnet18").SetInputs({image}).SetOutputs({scores});
  }

 private:
  /// Four entries for a batch of one square image.
  Dims InLayout(int64_t channels, int64_t side) const {
    return layout_ == "NHWC" ? Dims{1, side, side, channels} : Dims{1, channels, side, side};
  }

  /// Spread evenly around `centre`. A real program would read them from a file.
  ge::Operator Weights(const Dims& dims, float centre, float spread) {
    std::vector<float> values(ge::Shape(dims).GetShapeSize());
    for (float& value : values) {
      const uint32_t scrambled = ++drawn_ * 2654435761u;
      value =
          centre + spread * (static_cast<float>(scrambled * (scrambled >> 15) >> 16) / 32768 - 1);
    }
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    return ge::op::Const().set_attr_value(
        ge::Tensor(ge::TensorDesc(ge::Shape(dims)), bytes, values.size() * sizeof(float)));
  }

  ge::Operator ConvAndNorm(const ge::Operator& x, int64_t in, int64_t out, int64_t side,
                           int64_t stride) {
    const bool is_nhwc = layout_ == "NHWC";
    const Dims filter = is_nhwc ? Dims{side, side, in, out} : Dims{out, in, side, side};
    ge::op::Conv2D conv;
    conv.set_input_x(x).set_attr_strides(InLayout(1, stride)).set_attr_pads(Dims(4, side / 2));
    conv.set_input_filter(
        Weights(filter, 0, std::sqrt(4.0f / static_cast<float>(in * side * side))));
    conv.update_input_desc_x(ge::TensorDesc(ge::Shape(), format_));
    conv.update_input_desc_filter(ge::TensorDesc(ge::Shape(), is_nhwc ? ge::FORMAT_HWCN : format_));

    ge::op::BNInfer norm;
    norm.set_input_x(conv).set_attr_epsilon(1e-5f);
    norm.set_input_scale(Weights({out}, 1, 0.1f));
    norm.set_input_offset(Weights({out}, 0, 0.1f));
    norm.set_input_mean(Weights({out}, 0, 0.1f));
    norm.set_input_variance(Weights({out}, 1, 0.1f));
    return norm;
  }

  ge::Operator Block(const ge::Operator& x, int64_t in, int64_t out) {
    const int64_t stride = in == out ? 1 : 2;
    const ge::Operator first = ge::op::Relu().set_input_x(ConvAndNorm(x, in, out, 3, stride));
    const ge::Operator second = ConvAndNorm(first, out, out, 3, 1);
    const ge::Operator shortcut = in == out ? x : ConvAndNorm(x, in, out, 1, stride);
    return ge::op::Relu().set_input_x(ge::op::Add().set_input_x1(second).set_input_x2(shortcut));
  }

  std::string layout_;
  ge::Format format_;
  uint32_t drawn_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const std::string layout = argc == 3 ? argv[1] : "";
  if (layout != "NCHW" && layout != "NHWC") {
    std::fputs("usage: resnet NCHW|NHWC OUTPUT\n", stderr);
    return 2;
  }
  const ge::Graph graph = ResNet(layout).Build();
  const std::map<std::string, std::string> options;
  ge::ModelBufferData model;
  const bool is_done = graph.SaveToFile(argv[2] + std::string(".air")) == ge::GRAPH_SUCCESS &&
                       ge::aclgrphBuildInitialize(options) == ge::GRAPH_SUCCESS &&
                       ge::aclgrphBuildModel(graph, options, model) == ge::GRAPH_SUCCESS &&
                       ge::aclgrphSaveModel(argv[2], model) == ge::GRAPH_SUCCESS;
  ge::aclgrphBuildFinalize();
  return is_done ? 0 : 1;
}
