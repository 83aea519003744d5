//! The allocations that the runtime has asked for.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::abi::{AllocMemory, AvailableMemory};
use super::device_file::{DeviceFile, HEAP_START};
use super::{Errno, INVALID};
use crate::knobs::MAX_GPUS;
use crate::lock;
use crate::topology::{self, VRAM_BYTES};

const PAGE_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Memory(Mutex<Heap>);

#[derive(Default)]
struct Heap {
    /// By handle, which grows with each allocation.
    buffers: BTreeMap<u64, Buffer>,
    last_handle: u64,
    file_bytes_used: u64,
    vram_used: [u64; MAX_GPUS as usize],
}

struct Buffer {
    gpu: usize,
    gpu_address: u64,
    bytes: u64,
    vram_bytes: u64,
    backing: Backing,
}

enum Backing {
    File { offset: u64 },
    Pinned { host_address: u64 },
}

impl Memory {
    pub fn allocate(&self, args: &mut AllocMemory) -> Result<(), Errno> {
        let gpu = topology::gpu_with_id(args.gpu_id).filter(|_| args.size > 0).ok_or(INVALID)? as usize;
        let vram_bytes = if args.flags & AllocMemory::VRAM == 0 { 0 } else { args.size };
        let heap = &mut *lock(&self.0);
        if vram_bytes > VRAM_BYTES - heap.vram_used[gpu] {
            return Err(Errno(libc::ENOMEM));
        }
        heap.vram_used[gpu] += vram_bytes;

        let backing = if args.flags & AllocMemory::PINNED_USER_MEMORY == 0 {
            args.mmap_offset = HEAP_START + heap.file_bytes_used;
            heap.file_bytes_used += args.size.next_multiple_of(PAGE_BYTES);
            Backing::File { offset: args.mmap_offset }
        } else {
            Backing::Pinned { host_address: args.mmap_offset }
        };
        heap.last_handle += 1;
        args.out_handle = heap.last_handle;
        let buffer = Buffer { gpu, gpu_address: args.address, bytes: args.size, vram_bytes, backing };
        heap.buffers.insert(args.out_handle, buffer);
        Ok(())
    }

    pub fn free(&self, handle: u64, file: &DeviceFile) -> Result<(), Errno> {
        let mut heap = lock(&self.0);
        let buffer = heap.buffers.remove(&handle).ok_or(INVALID)?;
        heap.vram_used[buffer.gpu] -= buffer.vram_bytes;
        if let Backing::File { offset } = buffer.backing {
            file.discard(offset, buffer.bytes);
        }
        Ok(())
    }

    pub fn available(&self, args: &mut AvailableMemory) -> Result<(), Errno> {
        let gpu = topology::gpu_with_id(args.gpu_id).ok_or(INVALID)?;
        args.out_bytes = VRAM_BYTES - lock(&self.0).vram_used[gpu as usize];
        Ok(())
    }

    /// GPU and host addresses are equal, except that pinning gives user memory a second address
    /// which only the GPU can use.
    pub fn host_address(&self, gpu_address: u64) -> u64 {
        let heap = lock(&self.0);
        let translated = heap.buffers.values().rev().find_map(|buffer| {
            let offset = gpu_address.checked_sub(buffer.gpu_address).filter(|&at| at < buffer.bytes)?;
            Some(match buffer.backing {
                Backing::File { .. } => gpu_address,
                Backing::Pinned { host_address } => host_address + offset,
            })
        });
        translated.unwrap_or(gpu_address)
    }
}
