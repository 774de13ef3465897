#include "cuda_path.h"

#ifdef TORCHVET_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>

#include "captures.h"
#else
#include <c10/core/impl/VirtualGuardImpl.h>
#endif

#ifdef TORCHVET_CUDA

namespace torchvet::observer {
namespace {

/// libtorch's own definition of a method that is defined again below.
template <class... Arguments>
void call_libtorch(const char* symbol, at::cuda::CUDAGraph* graph, Arguments... arguments) {
  reinterpret_cast<void (*)(at::cuda::CUDAGraph*, Arguments...)>(dlsym(RTLD_NEXT, symbol))(graph, arguments...);
}

GraphId id_of(const at::cuda::CUDAGraph* graph) { return reinterpret_cast<GraphId>(graph); }

}  // namespace

StreamState stream_state(c10::Device device) {
  if (!device.is_cuda()) return StreamState::Unknown;
  cudaStreamCaptureStatus status{};
  if (cudaStreamIsCapturing(c10::cuda::getCurrentCUDAStream(device.index()), &status) != cudaSuccess) {
    // Left set, the error would be blamed on the program's next kernel.
    std::ignore = cudaGetLastError();
    return StreamState::Broken;
  }
  if (status == cudaStreamCaptureStatusNone) return StreamState::Running;
  return status == cudaStreamCaptureStatusActive ? StreamState::Capturing : StreamState::Broken;
}

}  // namespace torchvet::observer

// A C++ program, into which the observer is preloaded, calls these. In Python the agent wraps the methods.
namespace at::cuda {

namespace observer = torchvet::observer;

void CUDAGraph::capture_begin(MempoolId_t pool, cudaStreamCaptureMode capture_mode) {
  observer::call_libtorch("_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE21cudaStreamCaptureMode", this, pool,
                          capture_mode);
  observer::begin_capture(observer::id_of(this), c10::DeviceType::CUDA, observer::CaptureKind::Program);
}

void CUDAGraph::capture_end() {
  observer::end_capture();
  observer::call_libtorch("_ZN2at4cuda9CUDAGraph11capture_endEv", this);
  observer::note_captured();
}

void CUDAGraph::replay() {
  observer::note_replay(observer::id_of(this));
  observer::call_libtorch("_ZN2at4cuda9CUDAGraph6replayEv", this);
}

}  // namespace at::cuda

#else

namespace torchvet::observer {

StreamState stream_state(c10::Device device) {
  if (!device.is_cuda()) return StreamState::Unknown;
  const auto ask = [](const auto& stream) {
    // From torch 2.13 on.
    if constexpr (requires { stream.is_capturing(); })
      return stream.is_capturing() ? StreamState::Capturing : StreamState::Running;
    return StreamState::Unknown;
  };
  return ask(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
}

}  // namespace torchvet::observer

#endif
