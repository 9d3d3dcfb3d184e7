/* Takes turns with oneDNN's primitives on f32 data. Filters and dense weights are packed ahead of the timing.
 *   conv|deconv LAYOUT N G CI CO, then for each spatial axis INPUT WINDOW STRIDE PAD DILATION
 *   dense M N K | matmul B M N K | scores S H D | attention H S D | softmax M N | layernorm M N
 * LAYOUT is 0 for channels last, 1 for channels first, and 2 for channels first with copies to and from the layout
 * that oneDNN prefers.
 * After a first word `int8`, data is u8, weights are s8, and each output channel has a scale. */
#include <dnnl.h>
#include <string.h>

#include "turns.h"

#define REQUIRE(call) ((call) == dnnl_success ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))
#define DIMS(...) ((dnnl_dims_t){__VA_ARGS__})

typedef struct {
  dnnl_primitive_t primitive;
  dnnl_exec_arg_t arguments[6];
  int count;
} Step;

static dnnl_engine_t cpu;
static dnnl_stream_t queue;
static Step steps[3];
static int step_count;
static dnnl_data_type_t element = dnnl_f32;
static dnnl_primitive_attr_t scaling;

static dnnl_memory_desc_t tagged(int rank, const dnnl_dims_t dims, dnnl_format_tag_t tag) {
  dnnl_memory_desc_t layout;
  const int is_weight = element == dnnl_u8 && tag == dnnl_format_tag_any;
  REQUIRE(dnnl_memory_desc_create_with_tag(&layout, rank, dims, is_weight ? dnnl_s8 : element, tag));
  return layout;
}

static dnnl_memory_desc_t strided(const dnnl_dims_t dims, const dnnl_dims_t strides) {
  dnnl_memory_desc_t layout;
  REQUIRE(dnnl_memory_desc_create_with_strides(&layout, 3, dims, dnnl_f32, strides));
  return layout;
}

static const_dnnl_memory_desc_t layout_of(dnnl_primitive_desc_t description, int role) {
  return dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, role);
}

/* Its source is the result of the step before, if there is one. */
static void add_step(dnnl_primitive_desc_t description) {
  Step* step = &steps[step_count++];
  REQUIRE(dnnl_primitive_create(&step->primitive, description));
  const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_DST};
  for (size_t at = 0; at < sizeof roles / sizeof *roles; ++at) {
    const size_t bytes = dnnl_memory_desc_get_size(layout_of(description, roles[at]));
    if (bytes == 0) continue;
    dnnl_memory_t memory;
    if (roles[at] == DNNL_ARG_SRC && step_count > 1) {
      memory = step[-1].arguments[step[-1].count - 1].memory;
    } else {
      void* data;
      REQUIRE(dnnl_memory_create(&memory, layout_of(description, roles[at]), cpu, DNNL_MEMORY_ALLOCATE));
      REQUIRE(dnnl_memory_get_data_handle(memory, &data));
      for (size_t word = 0; word < bytes / sizeof(float); ++word) ((float*)data)[word] = 2 * drand48() - 1;
    }
    step->arguments[step->count++] = (dnnl_exec_arg_t){roles[at], memory};
  }
}

static void scale_last_step(long channels) {
  dnnl_memory_desc_t layout;
  dnnl_memory_t memory;
  float* scales = malloc(channels * sizeof *scales);
  for (long at = 0; at < channels; ++at) scales[at] = 1e-3F;
  REQUIRE(dnnl_memory_desc_create_with_tag(&layout, 1, DIMS(channels), dnnl_f32, dnnl_a));
  REQUIRE(dnnl_memory_create(&memory, layout, cpu, scales));
  Step* step = &steps[step_count - 1];
  step->arguments[step->count++] = (dnnl_exec_arg_t){DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, memory};
}

static void add_copy(const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to) {
  if (dnnl_memory_desc_equal(from, to)) return;
  dnnl_primitive_desc_t description;
  REQUIRE(dnnl_reorder_primitive_desc_create(&description, from, cpu, to, cpu, NULL));
  add_step(description);
}

static void add_convolution(int transposed, const long* n, int axes) {
  const long layout = n[0], groups = n[2];
  dnnl_dims_t source = {n[1], n[3]}, result = {n[1], n[4]}, filter = {groups, n[4] / groups, n[3] / groups};
  dnnl_dims_t stride, pad, gaps;
  for (int axis = 0; axis < axes; ++axis) {
    const long* a = &n[5 + 5 * axis];
    const long reach = (a[1] - 1) * a[4] + 1;
    source[2 + axis] = a[0], filter[3 + axis] = a[1], stride[axis] = a[2], pad[axis] = a[3], gaps[axis] = a[4] - 1;
    result[2 + axis] = transposed ? (a[0] - 1) * a[2] - 2 * a[3] + reach : (a[0] + 2 * a[3] - reach) / a[2] + 1;
  }
  const dnnl_format_tag_t plain[2][3] = {{dnnl_nwc, dnnl_nhwc, dnnl_ndhwc}, {dnnl_ncw, dnnl_nchw, dnnl_ncdhw}};
  const dnnl_format_tag_t given = plain[layout > 0][axes - 1], used = layout == 2 ? dnnl_format_tag_any : given;
  dnnl_memory_desc_t weights =
      tagged(2 + axes + (groups > 1), groups > 1 ? filter : filter + 1, dnnl_format_tag_any);
  dnnl_memory_desc_t from = tagged(2 + axes, source, used), to = tagged(2 + axes, result, used);
  dnnl_primitive_desc_t description;
  if (transposed) {
    REQUIRE(dnnl_deconvolution_forward_primitive_desc_create(&description, cpu, dnnl_forward_inference,
                                                             dnnl_deconvolution_direct, from, weights, NULL, to,
                                                             stride, gaps, pad, pad, NULL));
  } else {
    REQUIRE(dnnl_convolution_forward_primitive_desc_create(&description, cpu, dnnl_forward_inference,
                                                           dnnl_convolution_auto, from, weights, NULL, to, stride,
                                                           gaps, pad, pad, scaling));
  }
  add_copy(tagged(2 + axes, source, given), layout_of(description, DNNL_ARG_SRC));
  add_step(description);
  add_copy(layout_of(description, DNNL_ARG_DST), tagged(2 + axes, result, given));
}

static void add_product(dnnl_memory_desc_t left, dnnl_memory_desc_t right, dnnl_memory_desc_t result) {
  dnnl_primitive_desc_t description;
  REQUIRE(dnnl_matmul_primitive_desc_create(&description, cpu, left, right, NULL, result, scaling));
  add_step(description);
}

static void add_softmax(dnnl_memory_desc_t layout, int axis) {
  dnnl_primitive_desc_t description;
  REQUIRE(dnnl_softmax_forward_primitive_desc_create(&description, cpu, dnnl_forward_inference,
                                                     dnnl_softmax_accurate, layout, layout, axis, NULL));
  add_step(description);
}

static void add_layer_norm(dnnl_memory_desc_t layout) {
  dnnl_primitive_desc_t description;
  REQUIRE(dnnl_layer_normalization_forward_primitive_desc_create(&description, cpu, dnnl_forward_inference, layout,
                                                                 layout, NULL, 1e-5F,
                                                                 dnnl_use_scale | dnnl_use_shift, NULL));
  add_step(description);
}

static dnnl_memory_desc_t matrix(long rows, long columns) { return tagged(2, DIMS(rows, columns), dnnl_ab); }
static dnnl_memory_desc_t batch(long count, long rows, long columns) {
  return tagged(3, DIMS(count, rows, columns), dnnl_abc);
}

static void run_steps(void) {
  for (const Step* step = steps; step < steps + step_count; ++step) {
    REQUIRE(dnnl_primitive_execute(step->primitive, queue, step->count, step->arguments));
  }
  dnnl_stream_wait(queue);
}

int main(int count, char** words) {
  if (count > 2 && strcmp(words[1], "int8") == 0) {
    --count, ++words;
    element = dnnl_u8;
    REQUIRE(dnnl_primitive_attr_create(&scaling));
    REQUIRE(dnnl_primitive_attr_set_scales_mask(scaling, DNNL_ARG_WEIGHTS, strcmp(words[1], "conv") == 0 ? 1 : 2));
  }
  long n[20] = {0};
  for (int at = 2; at < count && at < 22; ++at) n[at - 2] = atol(words[at]);
  REQUIRE(dnnl_engine_create(&cpu, dnnl_cpu, 0));
  REQUIRE(dnnl_stream_create(&queue, cpu, dnnl_stream_default_flags));
#define IS(kind) (count > 1 && strcmp(words[1], kind) == 0)
  if (IS("conv") || IS("deconv")) add_convolution(IS("deconv"), n, (count - 7) / 5);
  if (IS("dense"))
    add_product(matrix(n[0], n[2]), tagged(2, DIMS(n[2], n[1]), dnnl_format_tag_any), matrix(n[0], n[1]));
  if (IS("matmul")) add_product(batch(n[0], n[1], n[3]), batch(n[0], n[3], n[2]), batch(n[0], n[1], n[2]));
  if (IS("scores")) {
    const long s = n[0], h = n[1], d = n[2];
    add_product(strided(DIMS(h, s, d), DIMS(d, h * d, 1)), strided(DIMS(h, d, s), DIMS(d, 1, h * d)),
                batch(h, s, s));
  }
  if (IS("attention")) {
    const long h = n[0], s = n[1], d = n[2];
    add_product(batch(h, s, d), tagged(3, DIMS(h, d, s), dnnl_acb), batch(h, s, s));
    add_softmax(batch(h, s, s), 2);
    add_product(batch(h, s, s), batch(h, s, d), batch(h, s, d));
  }
  if (IS("softmax")) add_softmax(matrix(n[0], n[1]), 1);
  if (IS("layernorm")) add_layer_norm(matrix(n[0], n[1]));
  if (scaling) scale_last_step(IS("conv") ? n[4] : n[1]);
  return step_count == 0 ? 2 : take_turns(run_steps);
}
