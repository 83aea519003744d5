//! A kernel or copy on the GPU, and a queue that puts them in the order of their starts.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rtl_store::Id;

/// Far more than a runtime keeps in flight.
const MAX_PENDING: usize = 1 << 19;

/// Parts of the names of the kernels with which RCCL, NCCL, MSCCL, vLLM and DeepEP communicate.
const COMMUNICATION: [&str; 14] = [
    "nccl",
    "rccl",
    "msccl",
    "cross_device_reduce",
    "deep_ep::",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
    "reducescatter",
    "reduce_scatter",
    "alltoall",
    "all_to_all",
    "sendrecv",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    #[default]
    Compute,
    Communication,
    Copy,
}

impl Class {
    pub fn of_kernel(name: &str) -> Self {
        let function = name.split('<').next().unwrap_or(name).to_ascii_lowercase();
        if function.starts_with("__amd_rocclr_copy") || function.starts_with("__amd_rocclr_fill") {
            return Self::Copy;
        }
        // PyTorch names a generated kernel after every operator near it, collectives included.
        let communicates =
            !function.starts_with("triton_") && COMMUNICATION.iter().any(|part| function.contains(part));
        if communicates { Self::Communication } else { Self::Compute }
    }
}

/// Ordered by start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Op {
    pub start: i64,
    pub end: i64,
    pub launch: i64,
    /// 0 for a copy.
    pub shape_id: Id,
    /// The region that launched it.
    pub node: u32,
    pub class: Class,
    /// False if a reader's selector left it out.
    pub is_selected: bool,
}

/// Ops go in as they are launched. Most start in that order too, and are spared the heap.
#[derive(Default)]
pub struct Pending {
    in_order: VecDeque<Op>,
    /// Of the last in `in_order`.
    last_start: i64,
    out_of_order: BinaryHeap<Reverse<Op>>,
}

impl Pending {
    #[inline(always)]
    pub fn push(&mut self, op: Op) {
        if self.in_order.is_empty() || self.last_start <= op.start {
            self.last_start = op.start;
            self.in_order.push_back(op);
        } else {
            self.out_of_order.push(Reverse(op));
        }
    }

    /// Gives up the ops that have started by `now`, and more if too many are waiting, in the order of their starts.
    #[inline(always)]
    pub fn pop_started(&mut self, now: i64, mut take: impl FnMut(&Op)) {
        // What is out of order starts before the last of `in_order`, so that runs empty last.
        while let Some(first) = self.in_order.front() {
            let earlier = self.out_of_order.peek().map(|op| &op.0).filter(|op| op.start <= first.start);
            let op = earlier.unwrap_or(first);
            if op.start > now && self.in_order.len() + self.out_of_order.len() <= MAX_PENDING {
                return;
            }
            take(op);
            if earlier.is_some() {
                self.out_of_order.pop();
            } else {
                self.in_order.pop_front();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_classed_by_the_name_of_their_function() {
        for name in
            ["ncclDevKernel_Generic", "mscclKernel_Sum_half_LL", "vllm::cross_device_reduce_1stage<half>"]
        {
            assert_eq!(Class::of_kernel(name), Class::Communication, "{name}");
        }
        for name in ["reduce_kernel<AllReduceOp>", "triton_poi_fused_add_all_reduce_0", "gemm"] {
            assert_eq!(Class::of_kernel(name), Class::Compute, "{name}");
        }
        assert_eq!(Class::of_kernel("__amd_rocclr_copyBuffer"), Class::Copy);
    }
}
