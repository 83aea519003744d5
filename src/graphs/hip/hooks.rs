//! The functions of HIP's that capture, change or replay a graph. Each hook passes on the program's
//! arguments and HIP's result. All parameters are machine words; a `dim3` is two.

use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::query::{CHILD_NODE, KERNEL_NODE, KernelParameters};
use super::redirect::Hook;
use super::{ExecutableHandle, GraphHandle, HIP, Hip, KernelCall, NodeHandle, SUCCESS, Status, Stream};
use crate::graphs::capture::captures;
use crate::graphs::{self, executables, range_log};
use crate::recorder::catch_panic;

/// `hipErrorInvalidValue`, `IllegalState`, `StreamCaptureUnmatched` and `StreamCaptureWrongThread`: after
/// these from `hipStreamEndCapture`, a capture goes on.
const CAPTURE_GOES_ON: [Status; 4] = [1, 401, 903, 908];

/// `hipGraphNodeParams`.
#[repr(C)]
struct NodeParameters {
    node_type: c_int,
    reserved: [c_int; 3],
    of_type: OfType,
}

#[repr(C)]
union OfType {
    kernel: KernelParameters,
    child: GraphHandle,
}

/// What `hipLaunchConfig_t` and `HIP_LAUNCH_CONFIG` have in common.
#[repr(C)]
struct LaunchConfig {
    sizes: [u32; 8],
    stream: Stream,
}

/// A row is a name, any other names with the same parameters, the parameters, and a closure. That gets
/// `hip`, which makes the program's call. In it, `IS_PER_THREAD` tells a function that ends in `_spt`.
macro_rules! hooks {
    ($($($name:ident)/+: $parameters:tt => |$hip:ident| $body:expr;)*) => {
        &[$(&[$(hooks!(@one $name $parameters $hip $body)),+]),*]
    };
    (@one $name:ident ($($parameter:ident $(: $type:ty)?),*) $hip:ident $body:expr) => {{
        const NAME: &[u8] = concat!(stringify!($name), "\0").as_bytes();
        #[allow(dead_code)]
        const IS_PER_THREAD: bool = matches!(NAME, [.., b'_', b's', b'p', b't', 0]);
        static REAL: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C-unwind" fn hook($($parameter: hooks!(@type $($type)?)),*) -> Status {
            type Real = unsafe extern "C-unwind" fn($(hooks!(@type $($type)?)),*) -> Status;
            // SAFETY: it is the function that the program meant to call, with its arguments.
            let $hip = move || unsafe { std::mem::transmute::<usize, Real>(REAL.load(Relaxed))($($parameter),*) };
            $body
        }
        let Ok(name) = CStr::from_bytes_with_nul(NAME) else { unreachable!() };
        Hook { name, function: hook as *const (), real: &REAL }
    }};
    (@type) => { usize };
    (@type $type:ty) => { $type };
}

/// Rows for the functions that may add a node to a capture. The stream stands in brackets.
macro_rules! capturable {
    ($($($name:ident)/+ ($($before:ident),* [$stream:ident] $($after:ident),*);)*) => {
        hooks! {$(
            $($name)/+: ($($before,)* $stream: Stream $(, $after)*)
                => |hip| launch(hip, move || ($stream.meant(IS_PER_THREAD), None));
        )*}
    };
}

pub fn all() -> impl Iterator<Item = &'static Hook> {
    LAUNCHES.iter().chain(OTHERS).copied().flatten()
}

static LAUNCHES: &[&[Hook]] = capturable! {
    hipLaunchKernel_spt / hipLaunchCooperativeKernel / hipLaunchCooperativeKernel_spt
        (function, grid_xy, grid_z, block_xy, block_z, args, shared [stream]);
    hipExtLaunchKernel (function, grid_xy, grid_z, block_xy, block_z, args, shared [stream] start, stop, flags);
    hipModuleLaunchKernel (function, x, y, z, block_x, block_y, block_z, shared [stream] args, extra);
    hipModuleLaunchCooperativeKernel (function, x, y, z, block_x, block_y, block_z, shared [stream] args);
    hipExtModuleLaunchKernel
        / _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        (function, x, y, z, block_x, block_y, block_z, shared [stream] args, extra, start, stop, flags);
    hipHccModuleLaunchKernel
        / _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
        (function, x, y, z, block_x, block_y, block_z, shared [stream] args, extra, start, stop);

    hipMemsetAsync / hipMemsetAsync_spt / hipMemsetD8Async / hipMemsetD16Async / hipMemsetD32Async
        (dst, value, count [stream]);
    hipMemset2DAsync / hipMemset2DAsync_spt / hipMemsetD2D8Async / hipMemsetD2D16Async / hipMemsetD2D32Async
        (dst, pitch, value, width, height [stream]);
    // Two structures go on the stack, so the stream is in the second register.
    hipMemset3DAsync / hipMemset3DAsync_spt
        (value [stream] rdx, rcx, r8, r9, dst, pitch, x_size, y_size, width, height, depth);

    hipMemcpyAsync / hipMemcpyAsync_spt / hipMemcpyWithStream (dst, src, bytes, kind [stream]);
    hipMemcpyHtoDAsync / hipMemcpyDtoHAsync / hipMemcpyDtoDAsync (dst, src, bytes [stream]);
    hipMemcpyPeerAsync (dst, dst_device, src, src_device, bytes [stream]);
    hipMemcpyToSymbolAsync / hipMemcpyToSymbolAsync_spt / hipMemcpyFromSymbolAsync / hipMemcpyFromSymbolAsync_spt
        (dst, src, bytes, offset, kind [stream]);
    hipMemcpy2DAsync / hipMemcpy2DAsync_spt (dst, dst_pitch, src, src_pitch, width, height, kind [stream]);
    hipMemcpy3DAsync / hipMemcpy3DAsync_spt / hipMemcpyParam2DAsync / hipDrvMemcpy3DAsync (parameters [stream]);
};

static OTHERS: &[&[Hook]] = hooks! {
    hipLaunchKernel: (function, grid_xy, grid_z, block_xy, block_z, args, shared, stream: Stream) => |hip| {
        let (grid, workgroup) = (dim3(grid_xy, grid_z), dim3(block_xy, block_z));
        launch(hip, move || (stream, Some(KernelCall { function, workgroup, grid })))
    };
    hipLaunchKernelExC: (config: Option<&LaunchConfig>, function, args)
        => |hip| launch(hip, || (config.map_or(Stream::NULL, |config| config.stream), None));
    hipDrvLaunchKernelEx: (config: Option<&LaunchConfig>, function, args, extra)
        => |hip| launch(hip, || (config.map_or(Stream::NULL, |config| config.stream), None));

    hipStreamBeginCapture / hipStreamBeginCapture_spt: (stream: Stream, mode)
        => |hip| after(hip(), |hip| begin_capture(hip, stream.meant(IS_PER_THREAD), true));
    hipStreamBeginCaptureToGraph: (stream: Stream, graph, dependencies, edges, count, mode)
        => |hip| after(hip(), |hip| begin_capture(hip, stream, false));
    hipStreamEndCapture / hipStreamEndCapture_spt: (stream: Stream, graph)
        => |hip| end_capture(hip(), stream.meant(IS_PER_THREAD));

    hipGraphClone: (copy: Output<GraphHandle>, original: GraphHandle)
        => |hip| after(hip(), |hip| captures().labels.copy(hip, original, copy.get()));
    hipGraphAddChildGraphNode: (node: Output<NodeHandle>, graph: GraphHandle, dependencies, count, child: GraphHandle)
        => |hip| after(hip(), |hip| captures().labels.embed(hip, graph, node.get(), child));
    hipGraphAddNode: (node: Output<NodeHandle>, graph: GraphHandle, dependencies, count, what: Option<&NodeParameters>)
        => |hip| after(hip(), |hip| {
            if let Some(child) = what.and_then(NodeParameters::child) {
                captures().labels.embed(hip, graph, node.get(), child);
            }
        });
    hipGraphKernelNodeSetParams / hipGraphNodeSetParams: (node, parameters)
        => |hip| before(hip, || captures().labels.forget_launches());
    // Before HIP frees a handle, since another thread may be given it at once.
    hipGraphDestroy: (graph: GraphHandle) => |hip| before(hip, || captures().labels.forget_graph(graph));
    hipGraphDestroyNode: (node: NodeHandle) => |hip| before(hip, || captures().labels.forget_node(node));
    hipGraphExecDestroy: (executable: ExecutableHandle) => |hip| before(hip, || executables::remove(executable));

    hipGraphInstantiate: (executable: Output<ExecutableHandle>, graph: GraphHandle, node, log, log_bytes)
        => |hip| instantiate(hip, executable, graph);
    hipGraphInstantiateWithFlags / hipGraphInstantiateWithParams:
        (executable: Output<ExecutableHandle>, graph: GraphHandle, options)
        => |hip| instantiate(hip, executable, graph);
    hipGraphExecUpdate: (executable: ExecutableHandle, graph: GraphHandle, node, result)
        => |hip| after(hip(), |hip| executables::change(executable, |it| it.update(hip, graph)));
    hipGraphExecChildGraphNodeSetParams: (executable: ExecutableHandle, node: NodeHandle, child: GraphHandle)
        => |hip| after(hip(), |hip| executables::change(executable, |it| it.set_child(hip, node, child)));
    hipGraphExecKernelNodeSetParams: (executable: ExecutableHandle, node: NodeHandle, kernel: Option<&KernelParameters>)
        => |hip| after(hip(), |hip| set_node(hip, executable, node, kernel.copied(), None));
    hipGraphExecNodeSetParams: (executable: ExecutableHandle, node: NodeHandle, what: Option<&NodeParameters>)
        => |hip| after(hip(), |hip| {
            set_node(hip, executable, node, what.and_then(NodeParameters::kernel), what.and_then(NodeParameters::child))
        });
    hipGraphNodeSetEnabled: (executable: ExecutableHandle, node: NodeHandle, is_enabled: u32)
        => |hip| after(hip(), |_| executables::change(executable, |it| it.set_enabled(node, is_enabled != 0)));

    hipGraphLaunch / hipGraphLaunch_spt: (executable: ExecutableHandle, stream) => |hip| {
        let mut status = SUCCESS;
        graphs::launch::run(executable, || {
            status = hip();
            status == SUCCESS
        });
        status
    };
};

/// A parameter through which HIP returns a handle.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Output<T>(*const T);

impl<T: Copy> Output<T> {
    /// Only for after the call has succeeded.
    fn get(self) -> T {
        // SAFETY: HIP has just written to it.
        unsafe { self.0.read() }
    }
}

impl NodeParameters {
    fn kernel(&self) -> Option<KernelParameters> {
        // SAFETY: the type tells the member.
        if self.node_type == KERNEL_NODE { Some(unsafe { self.of_type.kernel }) } else { None }
    }

    fn child(&self) -> Option<GraphHandle> {
        // SAFETY: as above.
        if self.node_type == CHILD_NODE { Some(unsafe { self.of_type.child }) } else { None }
    }
}

impl Stream {
    fn meant(self, is_per_thread: bool) -> Self {
        if is_per_thread && self == Self::NULL { Self::PER_THREAD } else { self }
    }
}

fn dim3(xy: usize, z: usize) -> [u32; 3] {
    [xy as u32, (xy >> 32) as u32, z as u32]
}

/// While nothing is being captured, this is one load and a jump.
#[inline(always)]
fn launch(hip: impl FnOnce() -> Status, describe: impl FnOnce() -> (Stream, Option<KernelCall>)) -> Status {
    #[inline(never)]
    fn label(status: Status, stream: Stream, launched: Option<&KernelCall>) -> Status {
        after(status, |hip| {
            // Only `hipLaunchKernel` says what it launched, and where a question wipes an error, so has that call.
            if (launched.is_some() || !hip.would_wipe_error())
                && let Some((graph, node)) = hip.last_captured(stream)
            {
                captures().label_node(graph, node, launched);
            }
        })
    }
    if !range_log::is_on() {
        return hip();
    }
    let (stream, launched) = describe();
    label(hip(), stream, launched.as_ref())
}

#[inline]
fn after(status: Status, follow: impl FnOnce(&Hip)) -> Status {
    if let Some(hip) = HIP.get().filter(|_| status == SUCCESS) {
        catch_panic((), || follow(hip));
    }
    status
}

fn before(hip: impl FnOnce() -> Status, follow: impl FnOnce()) -> Status {
    catch_panic((), follow);
    hip()
}

fn instantiate(
    hip: impl FnOnce() -> Status,
    executable: Output<ExecutableHandle>,
    graph: GraphHandle,
) -> Status {
    let of_chain = catch_panic(None, || executables::of_chain(HIP.get()?, graph));
    after(hip(), |hip| executables::instantiate(hip, executable.get(), graph, of_chain))
}

fn begin_capture(hip: &Hip, stream: Stream, is_new: bool) {
    hip.release();
    if let Some(graph) = hip.captured_graph(stream) {
        captures().begin(stream, graph, is_new);
    }
}

fn end_capture(status: Status, stream: Stream) -> Status {
    if !CAPTURE_GOES_ON.contains(&status) {
        catch_panic((), || captures().end(stream, status == SUCCESS));
    }
    status
}

fn set_node(
    hip: &Hip,
    executable: ExecutableHandle,
    node: NodeHandle,
    kernel: Option<KernelParameters>,
    child: Option<GraphHandle>,
) {
    executables::change(executable, |executable| {
        kernel.into_iter().for_each(|kernel| executable.set_kernel(node, hip.kernel(kernel)));
        child.into_iter().for_each(|child| executable.set_child(hip, node, child));
    });
}
