//! The wrapped functions. A row has the name, the symbol's version and *every* parameter, by
//! [`Kind`](crate::arguments::Kind); those of the kind `skip` are passed on but not shown.
//!
//! After `/` stands a second symbol, which is recorded under the first name: another spelling, or the
//! variant for `-fgpu-default-stream=per-thread`. A row that ends in `on null_stream` works on that
//! stream without naming it.
//!
//! All parameters must be integers, pointers, or a `dim3` that fits the six argument registers.

functions! {
    HipRuntimeApi {
        hipLaunchKernel "hip_4.2" / hipLaunchKernel_spt "hip_5.2"
            (function: ptr, grid: dim3, block: dim3, args: skip, shared: size, stream: stream);
        hipLaunchCooperativeKernel "hip_4.2" / hipLaunchCooperativeKernel_spt "hip_5.2"
            (function: ptr, grid: dim3, block: dim3, args: skip, shared: uint, stream: stream);
        hipExtLaunchKernel "hip_4.2" (function: ptr, grid: dim3, block: dim3, args: skip, shared: size,
            stream: stream, start: ptr, stop: ptr, flags: int);
        hipLaunchKernelExC "hip_6.5" (grid: config, function: ptr, args: skip);
        hipDrvLaunchKernelEx "hip_6.5" (grid: config, function: ptr, args: skip, extra: skip);
        hipModuleLaunchKernel "hip_4.2" (function: ptr, grid: xyz, block: xyz, shared: uint, stream: stream,
            args: skip, extra: skip);
        hipModuleLaunchCooperativeKernel "hip_5.5"
            (function: ptr, grid: xyz, block: xyz, shared: uint, stream: stream, args: skip);
        hipExtModuleLaunchKernel "hip_4.2"
            / _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
            "hip_4.2"
            (function: ptr, global: xyz, block: xyz, shared: size, stream: stream, args: skip, extra: skip,
            start: ptr, stop: ptr, flags: uint);
        hipHccModuleLaunchKernel "hip_4.2"
            / _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
            "hip_4.2"
            (function: ptr, global: xyz, block: xyz, shared: size, stream: stream, args: skip, extra: skip,
            start: ptr, stop: ptr);
        hipLaunchCooperativeKernelMultiDevice "hip_4.2" (launches: skip, devices: int, flags: uint);
        hipExtLaunchMultiKernelMultiDevice "hip_4.2" (launches: skip, devices: int, flags: uint);
        hipLaunchByPtr "hip_4.2" (function: ptr);
        hipLaunchHostFunc "hip_5.3" / hipLaunchHostFunc_spt "hip_5.3"
            (stream: stream, function: ptr, data: skip);
        hipModuleLoad "hip_4.2" (module: skip, path: skip);
        hipModuleLoadData "hip_4.2" (module: skip, image: ptr);
        hipModuleLoadDataEx "hip_4.2" (module: skip, image: ptr, count: skip, options: skip, values: skip);
        hipModuleUnload "hip_4.2" (module: ptr);

        hipGraphLaunch "hip_4.3" / hipGraphLaunch_spt "hip_5.3" (executable: ptr, stream: stream);
        hipGraphUpload "hip_5.3" (executable: ptr, stream: stream);
        hipGraphInstantiate "hip_4.3" (executable: skip, graph: ptr, node: skip, log: skip, log_bytes: skip);
        hipGraphInstantiateWithFlags "hip_4.5" (executable: skip, graph: ptr, flags: size);
        hipGraphInstantiateWithParams "hip_6.1" (executable: skip, graph: ptr, parameters: skip);
        hipGraphExecUpdate "hip_4.5" (executable: ptr, graph: ptr, node: skip, result: skip);
        hipGraphExecDestroy "hip_4.3" (executable: ptr);
        hipStreamBeginCapture "hip_4.3" / hipStreamBeginCapture_spt "hip_5.3" (stream: stream, mode: int);
        hipStreamEndCapture "hip_4.3" / hipStreamEndCapture_spt "hip_5.3" (stream: stream, graph: skip);

        hipMemcpy "hip_4.2" / hipMemcpy_spt "hip_5.2"
            (dst: ptr, src: ptr, bytes: size, kind: copy) on null_stream;
        hipMemcpyAsync "hip_4.2" / hipMemcpyAsync_spt "hip_5.2"
            (dst: ptr, src: ptr, bytes: size, kind: copy, stream: stream);
        hipMemcpyWithStream "hip_4.2" (dst: ptr, src: ptr, bytes: size, kind: copy, stream: stream);
        hipMemcpyHtoD "hip_4.2" (dst: ptr, src: ptr, bytes: size) on null_stream;
        hipMemcpyDtoH "hip_4.2" (dst: ptr, src: ptr, bytes: size) on null_stream;
        hipMemcpyDtoD "hip_4.2" (dst: ptr, src: ptr, bytes: size) on null_stream;
        hipMemcpyHtoDAsync "hip_4.2" (dst: ptr, src: ptr, bytes: size, stream: stream);
        hipMemcpyDtoHAsync "hip_4.2" (dst: ptr, src: ptr, bytes: size, stream: stream);
        hipMemcpyDtoDAsync "hip_4.2" (dst: ptr, src: ptr, bytes: size, stream: stream);
        hipMemcpyPeer "hip_4.2"
            (dst: ptr, dst_device: int, src: ptr, src_device: int, bytes: size) on null_stream;
        hipMemcpyPeerAsync "hip_4.2"
            (dst: ptr, dst_device: int, src: ptr, src_device: int, bytes: size, stream: stream);
        hipMemcpyToSymbol "hip_4.2" / hipMemcpyToSymbol_spt "hip_5.2"
            (symbol: ptr, src: ptr, bytes: size, offset: size, kind: copy) on null_stream;
        hipMemcpyFromSymbol "hip_4.2" / hipMemcpyFromSymbol_spt "hip_5.2"
            (dst: ptr, symbol: ptr, bytes: size, offset: size, kind: copy) on null_stream;
        hipMemcpyToSymbolAsync "hip_4.2" / hipMemcpyToSymbolAsync_spt "hip_5.3"
            (symbol: ptr, src: ptr, bytes: size, offset: size, kind: copy, stream: stream);
        hipMemcpyFromSymbolAsync "hip_4.2" / hipMemcpyFromSymbolAsync_spt "hip_5.3"
            (dst: ptr, symbol: ptr, bytes: size, offset: size, kind: copy, stream: stream);
        hipMemcpy2D "hip_4.2" / hipMemcpy2D_spt "hip_5.2"
            (dst: ptr, dst_pitch: size, src: ptr, src_pitch: size, width: size, height: size, kind: copy)
            on null_stream;
        hipMemcpy2DAsync "hip_4.2" / hipMemcpy2DAsync_spt "hip_5.3" (dst: ptr, dst_pitch: size, src: ptr,
            src_pitch: size, width: size, height: size, kind: copy, stream: stream);
        hipMemcpy3D "hip_4.2" / hipMemcpy3D_spt "hip_5.2" (parameters: skip) on null_stream;
        hipMemcpy3DAsync "hip_4.2" / hipMemcpy3DAsync_spt "hip_5.3" (parameters: skip, stream: stream);
        hipMemcpyBatchAsync "hip_7.1" (dsts: skip, srcs: skip, sizes: skip, count: size, attributes: skip,
            indices: skip, attribute_count: skip, failed: skip, stream: stream);
        hipMemPrefetchAsync "hip_4.2" (address: ptr, bytes: size, device: int, stream: stream);

        hipMemset "hip_4.2" / hipMemset_spt "hip_5.2" (dst: ptr, value: int, bytes: size) on null_stream;
        hipMemsetAsync "hip_4.2" / hipMemsetAsync_spt "hip_5.3"
            (dst: ptr, value: int, bytes: size, stream: stream);
        hipMemsetD8 "hip_4.2" (dst: ptr, value: skip, count: size) on null_stream;
        hipMemsetD16 "hip_4.2" (dst: ptr, value: skip, count: size) on null_stream;
        hipMemsetD32 "hip_4.2" (dst: ptr, value: int, count: size) on null_stream;
        hipMemsetD8Async "hip_4.2" (dst: ptr, value: skip, count: size, stream: stream);
        hipMemsetD16Async "hip_4.2" (dst: ptr, value: skip, count: size, stream: stream);
        hipMemsetD32Async "hip_4.2" (dst: ptr, value: int, count: size, stream: stream);
        hipMemset2D "hip_4.2" / hipMemset2D_spt "hip_5.2"
            (dst: ptr, pitch: size, value: int, width: size, height: size) on null_stream;
        hipMemset2DAsync "hip_4.2" / hipMemset2DAsync_spt "hip_5.3"
            (dst: ptr, pitch: size, value: int, width: size, height: size, stream: stream);

        hipMalloc "hip_4.2" (result: skip, bytes: size);
        hipExtMallocWithFlags "hip_4.2" (result: skip, bytes: size, flags: uint);
        hipMallocManaged "hip_4.2" (result: skip, bytes: size, flags: uint);
        hipMallocPitch "hip_4.2" (result: skip, pitch: skip, width: size, height: size);
        hipMallocAsync "hip_5.1" (result: skip, bytes: size, stream: stream);
        hipMallocFromPoolAsync "hip_5.1" (result: skip, bytes: size, pool: ptr, stream: stream);
        hipFree "hip_4.2" (address: ptr);
        hipFreeAsync "hip_5.1" (address: ptr, stream: stream);
        hipHostMalloc "hip_4.2" (result: skip, bytes: size, flags: uint);
        hipHostAlloc "hip_4.2" (result: skip, bytes: size, flags: uint);
        hipMallocHost "hip_4.2" (result: skip, bytes: size);
        hipHostFree "hip_4.2" (address: ptr);
        hipFreeHost "hip_4.2" (address: ptr);
        hipHostRegister "hip_4.2" (address: ptr, bytes: size, flags: uint);
        hipHostUnregister "hip_4.2" (address: ptr);
        hipMemCreate "hip_5.1" (result: skip, bytes: size, properties: skip, flags: skip);
        hipMemRelease "hip_5.1" (handle: ptr);
        hipMemMap "hip_5.1" (address: ptr, bytes: size, offset: size, handle: ptr, flags: skip);
        hipMemUnmap "hip_5.1" (address: ptr, bytes: size);

        hipStreamCreate "hip_4.2" (result: skip);
        hipStreamCreateWithFlags "hip_4.2" (result: skip, flags: uint);
        hipStreamCreateWithPriority "hip_4.2" (result: skip, flags: uint, priority: int);
        hipExtStreamCreateWithCUMask "hip_4.2" (result: skip, mask_words: skip, mask: skip);
        hipStreamDestroy "hip_4.2" (stream: stream);
        hipStreamWaitEvent "hip_4.2" / hipStreamWaitEvent_spt "hip_5.2"
            (stream: stream, event: ptr, flags: uint);
        hipStreamAddCallback "hip_4.2" / hipStreamAddCallback_spt "hip_5.3"
            (stream: stream, function: ptr, data: skip, flags: skip);
        hipStreamWaitValue32 "hip_4.4" (stream: stream, address: ptr, value: uint, flags: uint, mask: skip);
        hipStreamWaitValue64 "hip_4.4" (stream: stream, address: ptr, value: size, flags: uint, mask: skip);
        hipStreamWriteValue32 "hip_4.4" (stream: stream, address: ptr, value: uint, flags: skip);
        hipStreamWriteValue64 "hip_4.4" (stream: stream, address: ptr, value: size, flags: skip);

        hipEventCreate "hip_4.2" (result: skip);
        hipEventCreateWithFlags "hip_4.2" (result: skip, flags: uint);
        hipEventDestroy "hip_4.2" (event: ptr);
        hipEventRecord "hip_4.2" / hipEventRecord_spt "hip_5.2" (event: ptr, stream: stream);
        hipEventRecordWithFlags "hip_6.4" (event: ptr, stream: stream, flags: uint);
        hipEventElapsedTime "hip_4.2" (result: skip, start: ptr, stop: ptr);

        hipDeviceSynchronize "hip_4.2" ();
        hipStreamSynchronize "hip_4.2" / hipStreamSynchronize_spt "hip_5.2" (stream: stream);
        hipEventSynchronize "hip_4.2" (event: ptr);
        hipStreamQuery "hip_4.2" / hipStreamQuery_spt "hip_5.2" (stream: stream);
        hipEventQuery "hip_4.2" (event: ptr);
    }

    HipCompilerApi {
        __hipRegisterFatBinary "hip_4.2" (image: ptr);
        __hipUnregisterFatBinary "hip_4.2" (binary: ptr);
        __hipRegisterFunction "hip_4.2" (binary: ptr, function: ptr, device_function: skip, name: skip,
            thread_limit: skip, thread: skip, block: skip, block_size: skip, grid_size: skip, warp_size: skip);
        __hipRegisterVar "hip_4.2" (binary: ptr, variable: ptr, host_name: skip, device_name: skip,
            external: skip, bytes: size, constant: skip, global: skip);
        __hipRegisterManagedVar "hip_4.2"
            (binary: ptr, variable: ptr, value: skip, name: skip, bytes: size, alignment: skip);
        __hipPushCallConfiguration "hip_4.2" (grid: dim3, block: dim3, shared: size, stream: stream);
        __hipPopCallConfiguration "hip_4.2" (grid: skip, block: skip, shared: skip, stream: skip);
    }

    RcclApi {
        ncclAllReduce "RCCL"
            (src: skip, dst: skip, count: size, type: data, op: op, comm: comm, stream: stream);
        ncclAllReduceWithBias "RCCL"
            (src: skip, dst: skip, count: size, type: data, op: op, comm: comm, stream: stream, bias: skip);
        ncclReduce "RCCL"
            (src: skip, dst: skip, count: size, type: data, op: op, root: int, comm: comm, stream: stream);
        ncclReduceScatter "RCCL"
            (src: skip, dst: skip, count: size, type: data, op: op, comm: comm, stream: stream);
        ncclAllGather "RCCL" (src: skip, dst: skip, count: size, type: data, comm: comm, stream: stream);
        ncclBroadcast "RCCL"
            (src: skip, dst: skip, count: size, type: data, root: int, comm: comm, stream: stream);
        ncclBcast "RCCL" (buffer: skip, count: size, type: data, root: int, comm: comm, stream: stream);
        ncclGather "RCCL"
            (src: skip, dst: skip, count: size, type: data, root: int, comm: comm, stream: stream);
        ncclScatter "RCCL"
            (src: skip, dst: skip, count: size, type: data, root: int, comm: comm, stream: stream);
        ncclAllToAll "RCCL" / ncclAlltoAll "RCCL"
            (src: skip, dst: skip, count: size, type: data, comm: comm, stream: stream);
        ncclAllToAllv "RCCL" / ncclAlltoAllv "RCCL" (src: skip, src_counts: skip, src_offsets: skip, dst: skip,
            dst_counts: skip, dst_offsets: skip, type: data, comm: comm, stream: stream);
        ncclSend "RCCL" (src: skip, count: size, type: data, peer: int, comm: comm, stream: stream);
        ncclRecv "RCCL" (dst: skip, count: size, type: data, peer: int, comm: comm, stream: stream);
        ncclCommInitAll "RCCL" (result: skip, ranks: int, devices: skip);
        ncclCommSplit "RCCL" (comm: ptr, color: int, key: int, result: skip, config: skip);
        ncclCommFinalize "RCCL" (comm: ptr);
        ncclCommDestroy "RCCL" (comm: ptr);
        ncclCommAbort "RCCL" (comm: ptr);
        ncclGroupStart "RCCL" ();
        ncclGroupEnd "RCCL" ();
    }
}
