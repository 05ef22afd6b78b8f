// A PrivateUse1 device whose memory is host memory and whose kernels are the CPU's.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <chrono>
#include <set>

namespace {
using namespace at;
using std::optional;

constexpr auto NPU = DeviceType::PrivateUse1;
constexpr DeviceIndex COUNT = 2;
thread_local DeviceIndex current = 0;
thread_local StreamId current_stream[COUNT] = {};

DeviceIndex or_current(DeviceIndex index) { return index < 0 ? current : index; }

// Memory

std::atomic<int64_t> allocated[COUNT], peak[COUNT];

struct DeviceMemory : Allocator {
  struct Block { void* data; size_t size; DeviceIndex index; };
  static void release(void* context) {
    std::unique_ptr<Block> block(static_cast<Block*>(context));
    allocated[block->index] -= block->size;
    c10::free_cpu(block->data);
  }
  DataPtr allocate(size_t size) override {
    auto* block = new Block{c10::alloc_cpu(size), size, current};
    peak[current] = std::max<int64_t>(peak[current], allocated[current] += size);
    return {block->data, block, &release, Device(NPU, current)};
  }
  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }
} device_memory;
REGISTER_ALLOCATOR(NPU, &device_memory)

struct PinnedMemory : Allocator {
  static inline std::mutex mutex;
  static inline auto& blocks = *new std::set<const void*>;  // never destroyed, since tensors are freed at exit too
  static void release(void* data) {
    std::lock_guard lock(mutex);
    blocks.erase(data);
    c10::free_cpu(data);
  }
  DataPtr allocate(size_t size) override {
    std::lock_guard lock(mutex);
    void* data = c10::alloc_cpu(size);
    blocks.insert(data);
    return {data, data, &release, Device(kCPU)};
  }
  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }
} pinned_memory;

// Devices, streams and events. An event is the time at which it was recorded.

struct Guard : c10::impl::DeviceGuardImplInterface {
  using Clock = std::chrono::steady_clock;
  static Stream stream(Device device, StreamId id) {
    return Stream(Stream::UNSAFE, Device(NPU, or_current(device.index())), id);
  }
  DeviceType type() const override { return NPU; }
  DeviceIndex deviceCount() const noexcept override { return COUNT; }
  Device getDevice() const override { return Device(NPU, current); }
  void uncheckedSetDevice(Device device) const noexcept override { current = or_current(device.index()); }
  void setDevice(Device device) const override {
    TORCH_CHECK(device.index() < COUNT, "invalid device ordinal");
    uncheckedSetDevice(device);
  }
  Device exchangeDevice(Device device) const override {
    auto previous = getDevice();
    setDevice(device);
    return previous;
  }
  Stream getStream(Device device) const override { return stream(device, current_stream[or_current(device.index())]); }
  Stream getDefaultStream(Device device) const override { return stream(device, 0); }
  Stream getNewStream(Device device, int) const override {
    static std::atomic<StreamId> last;
    return stream(device, ++last);
  }
  Stream exchangeStream(Stream next) const override {
    return stream(next.device(), std::exchange(current_stream[next.device_index()], next.id()));
  }
  void record(void** event, const Stream&, const DeviceIndex, const c10::EventFlag) const override {
    destroyEvent(std::exchange(*event, new Clock::time_point(Clock::now())), 0);
  }
  void destroyEvent(void* event, const DeviceIndex) const noexcept override {
    delete static_cast<Clock::time_point*>(event);
  }
  double elapsedTime(void* start, void* end, const DeviceIndex) const override {
    auto elapsed = *static_cast<Clock::time_point*>(end) - *static_cast<Clock::time_point*>(start);
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }
  void block(void*, const Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  bool queryStream(const Stream&) const override { return true; }
  void synchronizeStream(const Stream&) const override {}
  void synchronizeEvent(void*) const override {}
  void synchronizeDevice(const DeviceIndex) const override {}
};
C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

// Random numbers

struct DeviceGenerator : CPUGeneratorImpl {
  DeviceGenerator(DeviceIndex index) {
    device_ = Device(NPU, index);
    key_set_ = DispatchKeySet(DispatchKey::PrivateUse1);
  }
};

const Generator& default_generator(DeviceIndex index) {
  static Generator generators[COUNT] = {make_generator<DeviceGenerator>(0), make_generator<DeviceGenerator>(1)};
  TORCH_CHECK(index < COUNT, "invalid device ordinal");
  return generators[or_current(index)];
}

// The CPU's kernels draw from the CPU's generator, so for the length of one operator it holds the device's state.
struct BorrowedGenerator {
  Generator device, cpu = at::detail::getDefaultCPUGenerator();
  Tensor saved = cpu.get_state();
  explicit BorrowedGenerator(Generator generator) : device(generator) { cpu.set_state(device.get_state()); }
  ~BorrowedGenerator() {
    device.set_state(cpu.get_state());
    cpu.set_state(saved);
  }
};

void resize_storage(const Storage& storage, size_t size) {
  DeviceGuard guard(storage.device());
  auto data = device_memory.allocate(size);
  if (storage.data() && size) memcpy(data.get(), storage.data(), std::min(size, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(size);
}

struct Hooks : PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  Allocator* getPinnedMemoryAllocator() const override { return &pinned_memory; }
  bool isPinnedPtr(const void* data) const override {
    std::lock_guard lock(PinnedMemory::mutex);
    return PinnedMemory::blocks.contains(data);
  }
  Generator getNewGenerator(DeviceIndex index) const override { return make_generator<DeviceGenerator>(index); }
  const Generator& getDefaultGenerator(DeviceIndex index) const override { return default_generator(index); }
  void resizePrivateUse1Bytes(const Storage& storage, size_t size) const override { resize_storage(storage, size); }
};
const bool hooked = (RegisterPrivateUse1HooksInterface(new Hooks), true);

// The operators that the fallback itself needs

const DispatchKeySet KEYS(DispatchKey::PrivateUse1);

Tensor new_tensor(IntArrayRef size, optional<ScalarType> dtype, optional<Layout>, optional<Device> device,
                  optional<bool>, optional<MemoryFormat> format) {
  OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(size, &device_memory, KEYS, dtype_or_default(dtype), format);
}

Tensor new_strided(IntArrayRef size, IntArrayRef stride, optional<ScalarType> dtype, optional<Layout>,
                   optional<Device> device, optional<bool>) {
  OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(size, stride, &device_memory, KEYS, dtype_or_default(dtype));
}

Tensor host_view(const Tensor& t) {
  return t.is_cpu() ? t : from_blob(t.data_ptr(), t.sizes(), t.strides(), t.options().device(kCPU));
}

void grow_to_fit(const Tensor& t) {
  size_t size = at::detail::computeStorageNbytes(t.sizes(), t.strides(), t.itemsize(), t.storage_offset());
  if (size > t.storage().nbytes()) resize_storage(t.storage(), size);
}

const Tensor& resize_tensor(const Tensor& t, IntArrayRef size, optional<MemoryFormat>) {
  if (t.sizes() != size) {
    t.unsafeGetTensorImpl()->set_sizes_contiguous(size);
    grow_to_fit(t);
  }
  return t;
}

Tensor copy_from(const Tensor& from, const Tensor& to, bool) {
  if (to.numel()) host_view(to).copy_(host_view(from));
  return to;
}

Tensor copy_and_resize(const Tensor& from, const Tensor& to) {
  return copy_from(from, resize_tensor(to, from.sizes(), {}), false);
}

Tensor& set_view(Tensor& t, Storage storage, int64_t offset, IntArrayRef size, IntArrayRef stride) {
  auto* impl = t.unsafeGetTensorImpl();
  impl->set_storage_keep_dtype(std::move(storage));
  impl->set_storage_offset(offset);
  stride.size() == size.size() ? impl->set_sizes_and_strides(size, stride) : impl->set_sizes_contiguous(size);
  grow_to_fit(t);
  return t;
}

Tensor& set_storage(Tensor& t, Storage storage) {
  return set_view(t, storage, 0, {static_cast<int64_t>(storage.nbytes() / t.itemsize())}, {});
}

Tensor& set_tensor(Tensor& t, const Tensor& source) {
  return set_view(t, source.storage(), source.storage_offset(), source.sizes(), source.strides());
}

Scalar item(const Tensor& t) { return host_view(t).item(); }

void record_stream(Tensor&, Stream) {}

// For operators whose CPU kernel never touches the data.
void as_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(DispatchKeySet(DispatchKey::CPU), stack);
}

void fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  auto& name = op.schema().name();
  bool takes_cpu_indices = name.find("index") != std::string::npos;
  optional<Device> device;
  optional<Generator> generator;
  for (auto argument = stack->end() - op.schema().arguments().size(); argument != stack->end(); ++argument) {
    if (argument->isTensor() && argument->toTensor().defined()) {
      auto& t = argument->toTensor();
      if (t.is_cpu() && (t.dim() == 0 || takes_cpu_indices)) continue;
      TORCH_CHECK(!device || *device == t.device(), "Expected all tensors to be on the same device, but found ",
                  *device, " and ", t.device(), " in ", name);
      device = t.device();
    } else if (argument->isGenerator()) {
      generator = argument->toGenerator();
      TORCH_CHECK(generator->device().type() == NPU, "Expected an npu generator, but found ", generator->device());
      *argument = IValue();
    }
  }
  optional<BorrowedGenerator> borrowed;
  if (generator || op.hasTag(Tag::nondeterministic_seeded)) {
    borrowed.emplace(generator.value_or(default_generator(device ? device->index() : current)));
  }
  c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  native::cpu_fallback(op, stack, /*error_on_views=*/true);
}
}  // namespace

TORCH_LIBRARY(simulated_npu, m) {
  m.def("default_generator", [](int64_t index) -> Generator { return default_generator(index); });
  m.def("allocated", [](int64_t index) -> int64_t { return allocated[index]; });
  m.def("peak", [](int64_t index) -> int64_t { return peak[index]; });
  m.def("reset_peak", [](int64_t index) { peak[index] = allocated[index].load(); });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", new_tensor);
  m.impl("empty_strided", new_strided);
  m.impl("resize_", resize_tensor);
  m.impl("_copy_from", copy_from);
  m.impl("_copy_from_and_resize", copy_and_resize);
  m.impl("set_.source_Storage_storage_offset", set_view);
  m.impl("set_.source_Storage", set_storage);
  m.impl("set_.source_Tensor", set_tensor);
  m.impl("_local_scalar_dense", item);
  m.impl("record_stream", record_stream);
  for (auto name : {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to"}) {
    m.impl(name, torch::CppFunction::makeFromBoxedFunction<&as_on_cpu>());
  }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) { m.fallback(torch::CppFunction::makeFromBoxedFunction<&fallback>()); }

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, m) { m.fallback(torch::CppFunction::makeFallthrough()); }

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, m) {
  KERNEL_PRIVATEUSEONE(linear, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(addmm, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(mm, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(matmul, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(conv2d, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(scaled_dot_product_attention, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(layer_norm, fp32)
  KERNEL_PRIVATEUSEONE(cross_entropy_loss, fp32)
}
