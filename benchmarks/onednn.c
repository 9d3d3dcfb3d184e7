/* Takes turns with oneDNN's primitives on f32 data. Filters and dense weights are packed ahead of the timing.
 *   FOLDER RESULT, and then one of
 *   conv|conv-relu|deconv FIRST FREE N G CI CO, then for each spatial axis INPUT WINDOW STRIDE PAD DILATION
 *   dense M N K | matmul B M N K | scores S H D | attention H S D | softmax M N | layernorm M N
 * It reads FOLDER/operand0 and so on, writes its output to RESULT, and names its implementations in RESULT.steps.
 * FIRST is 1 for channels first, and 0 for channels last. If FREE is 1, oneDNN chooses the layouts that it computes
 * in, and any copies to and from them are timed. `conv-relu` also adds a bias.
 * With the word `int8` for FOLDER RESULT, data is random u8, weights are s8, and each output channel has a scale.
 */
#include <dnnl.h>
#include <limits.h>
#include <string.h>

#include "turns.h"

#define REQUIRE(call) ((call) == dnnl_success ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))
#define DIMS(...) ((dnnl_dims_t){__VA_ARGS__})

typedef struct {
  dnnl_primitive_t primitive;
  dnnl_exec_arg_t arguments[6];
  int count;
  const char* implementation;
} Step;

static dnnl_engine_t cpu;
static dnnl_stream_t queue;
static Step steps[3];
static int step_count;
static dnnl_data_type_t element = dnnl_f32;
static dnnl_primitive_attr_t attributes;
static const char* folder;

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

static dnnl_memory_t allocated(const_dnnl_memory_desc_t layout) {
  dnnl_memory_t memory;
  REQUIRE(dnnl_memory_create(&memory, layout, cpu, DNNL_MEMORY_ALLOCATE));
  return memory;
}

static void* data_of(dnnl_memory_t memory) {
  void* data;
  REQUIRE(dnnl_memory_get_data_handle(memory, &data));
  return data;
}

static FILE* opened(const char* stem, const char* suffix, const char* mode) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s%s", stem, suffix);
  FILE* file = fopen(path, mode);
  if (!file) perror(path), exit(1);
  return file;
}

static dnnl_memory_t next_operand(const_dnnl_memory_desc_t layout) {
  static int position;
  dnnl_memory_t memory = allocated(layout);
  float* data = data_of(memory);
  const size_t words = dnnl_memory_desc_get_size(layout) / sizeof(float);
  if (!folder) {
    for (size_t word = 0; word < words; ++word) data[word] = 2 * drand48() - 1;
    return memory;
  }
  char name[32];
  snprintf(name, sizeof name, "/operand%d", position++);
  FILE* file = opened(folder, name, "rb");
  if (fread(data, sizeof(float), words, file) != words) fprintf(stderr, "%s%s is short\n", folder, name), exit(1);
  fclose(file);
  return memory;
}

/* The file is row-major in oneDNN's order of axes, whatever layout the primitive wants. */
static dnnl_memory_t next_weights(const_dnnl_memory_desc_t layout) {
  if (!folder) return next_operand(layout);
  int rank;
  const dnnl_dims_t* dims;
  dnnl_memory_desc_t row_major;
  dnnl_primitive_desc_t description;
  dnnl_primitive_t copy;
  REQUIRE(dnnl_memory_desc_query(layout, dnnl_query_ndims_s32, &rank));
  REQUIRE(dnnl_memory_desc_query(layout, dnnl_query_dims, &dims));
  REQUIRE(dnnl_memory_desc_create_with_strides(&row_major, rank, *dims, dnnl_f32, NULL));
  REQUIRE(dnnl_reorder_primitive_desc_create(&description, row_major, cpu, layout, cpu, NULL));
  REQUIRE(dnnl_primitive_create(&copy, description));
  const dnnl_exec_arg_t ends[] = {{DNNL_ARG_FROM, next_operand(row_major)}, {DNNL_ARG_TO, allocated(layout)}};
  REQUIRE(dnnl_primitive_execute(copy, queue, 2, ends));
  REQUIRE(dnnl_stream_wait(queue));
  return ends[1].memory;
}

static dnnl_memory_t result_of(const Step* step) { return step->arguments[step->count - 1].memory; }

/* Its source is the result of the step before, if there is one. */
static void add_step(dnnl_primitive_desc_t description) {
  Step* step = &steps[step_count++];
  REQUIRE(dnnl_primitive_create(&step->primitive, description));
  REQUIRE(dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, &step->implementation));
  const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_DST};
  for (size_t at = 0; at < sizeof roles / sizeof *roles; ++at) {
    const int role = roles[at];
    const_dnnl_memory_desc_t layout = layout_of(description, role);
    if (dnnl_memory_desc_get_size(layout) == 0) continue;
    dnnl_memory_t memory = role == DNNL_ARG_SRC && step_count > 1 ? result_of(step - 1)
                           : role == DNNL_ARG_WEIGHTS             ? next_weights(layout)
                           : role == DNNL_ARG_DST                 ? allocated(layout)
                                                                  : next_operand(layout);
    step->arguments[step->count++] = (dnnl_exec_arg_t){role, memory};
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

static void append_relu(void) {
  dnnl_post_ops_t after;
  REQUIRE(dnnl_post_ops_create(&after));
  REQUIRE(dnnl_post_ops_append_eltwise(after, dnnl_eltwise_relu, 0, 0));
  REQUIRE(dnnl_primitive_attr_set_post_ops(attributes, after));
}

static void add_convolution(int transposed, int with_bias_and_relu, const long* n, int axes) {
  const long channels_first = n[0], free_layouts = n[1], groups = n[3];
  dnnl_dims_t source = {n[2], n[4]}, result = {n[2], n[5]}, filter = {groups, n[5] / groups, n[4] / groups};
  dnnl_dims_t stride, pad, gaps;
  for (int axis = 0; axis < axes; ++axis) {
    const long* a = &n[6 + 5 * axis];
    const long reach = (a[1] - 1) * a[4] + 1;
    source[2 + axis] = a[0], filter[3 + axis] = a[1], stride[axis] = a[2], pad[axis] = a[3], gaps[axis] = a[4] - 1;
    result[2 + axis] = transposed ? (a[0] - 1) * a[2] - 2 * a[3] + reach : (a[0] + 2 * a[3] - reach) / a[2] + 1;
  }
  const dnnl_format_tag_t plain[2][3] = {{dnnl_nwc, dnnl_nhwc, dnnl_ndhwc}, {dnnl_ncw, dnnl_nchw, dnnl_ncdhw}};
  const dnnl_format_tag_t given = plain[channels_first][axes - 1],
                          used = free_layouts ? dnnl_format_tag_any : given;
  dnnl_memory_desc_t weights =
      tagged(2 + axes + (groups > 1), groups > 1 ? filter : filter + 1, dnnl_format_tag_any);
  dnnl_memory_desc_t from = tagged(2 + axes, source, used), to = tagged(2 + axes, result, used);
  dnnl_memory_desc_t bias = with_bias_and_relu ? tagged(1, DIMS(n[5]), dnnl_a) : NULL;
  if (with_bias_and_relu) append_relu();
  dnnl_primitive_desc_t description;
  if (transposed) {
    REQUIRE(dnnl_deconvolution_forward_primitive_desc_create(&description, cpu, dnnl_forward_inference,
                                                             dnnl_deconvolution_direct, from, weights, NULL, to,
                                                             stride, gaps, pad, pad, NULL));
  } else {
    REQUIRE(dnnl_convolution_forward_primitive_desc_create(&description, cpu, dnnl_forward_inference,
                                                           dnnl_convolution_auto, from, weights, bias, to, stride,
                                                           gaps, pad, pad, attributes));
  }
  add_copy(tagged(2 + axes, source, given), layout_of(description, DNNL_ARG_SRC));
  add_step(description);
  add_copy(layout_of(description, DNNL_ARG_DST), tagged(2 + axes, result, given));
}

static void add_product(dnnl_memory_desc_t left, dnnl_memory_desc_t right, dnnl_memory_desc_t result) {
  dnnl_primitive_desc_t description;
  REQUIRE(dnnl_matmul_primitive_desc_create(&description, cpu, left, right, NULL, result, attributes));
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

static void save(const char* path) {
  run_steps();
  dnnl_memory_t result = result_of(&steps[step_count - 1]);
  const_dnnl_memory_desc_t layout;
  REQUIRE(dnnl_memory_get_memory_desc(result, &layout));
  FILE *output = opened(path, "", "wb"), *names = opened(path, ".steps", "w");
  fwrite(data_of(result), 1, dnnl_memory_desc_get_size(layout), output);
  for (int at = 0; at < step_count; ++at) fprintf(names, "%s\n", steps[at].implementation);
  if (fclose(output) != 0 || fclose(names) != 0) perror(path), exit(1);
}

int main(int count, char** words) {
  if (count < 4) return 2;
  const char* result = NULL;
  REQUIRE(dnnl_primitive_attr_create(&attributes));
  if (strcmp(words[1], "int8") == 0) {
    --count, ++words;
    element = dnnl_u8;
    REQUIRE(
        dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS, strcmp(words[1], "conv") == 0 ? 1 : 2));
  } else {
    folder = words[1], result = words[2];
    count -= 2, words += 2;
  }
  enum { MOST_NUMBERS = 21 };
  long n[MOST_NUMBERS] = {0};
  for (int at = 0; at < count - 2 && at < MOST_NUMBERS; ++at) n[at] = atol(words[at + 2]);
  REQUIRE(dnnl_engine_create(&cpu, dnnl_cpu, 0));
  REQUIRE(dnnl_stream_create(&queue, cpu, dnnl_stream_default_flags));
#define IS(kind) (strcmp(words[1], kind) == 0)
  if (IS("conv") || IS("conv-relu") || IS("deconv"))
    add_convolution(IS("deconv"), IS("conv-relu"), n, (count - 8) / 5);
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
  if (step_count == 0) return 2;
  if (element == dnnl_u8) scale_last_step(IS("conv") ? n[5] : n[1]);
  if (result) save(result);
  return take_turns(run_steps);
}
