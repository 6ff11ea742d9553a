//! Memory that the device copies into, and the host reads.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::driver::Driver;
use crate::vk::{self, Handle};

/// A multiple of the size of every texel, which a copy of an image must start at.
pub const ALIGNMENT: u64 = 96;

/// An arena's chunks double in size between these.
const LEAST_CHUNK: u64 = 4 << 10;
const MOST_CHUNK: u64 = 4 << 20;
/// A device may allow only 4096 allocations, and most must stay the application's.
const MAX_CHUNKS: u64 = 1024;

pub struct Staging {
    pub driver: Arc<Driver>,
    /// The properties of each of the device's memory types.
    memory_types: Vec<u32>,
    bytes: AtomicU64,
    chunks: AtomicU64,
}

struct Chunk {
    staging: Arc<Staging>,
    buffer: Handle,
    memory: Handle,
    size: u64,
    /// The host's address of the memory.
    mapped: usize,
}

/// A part of a chunk.
#[derive(Clone)]
pub struct Place {
    chunk: Arc<Chunk>,
    pub offset: u64,
    pub size: u64,
}

/// Hands out places, and never one twice. A chunk is freed with the last of its places.
#[derive(Default)]
pub struct Arena {
    /// What is left of the latest chunk.
    rest: Option<Place>,
}

impl Staging {
    pub fn new(driver: Arc<Driver>, memory_types: Vec<u32>) -> Self {
        Self {
            driver,
            memory_types,
            bytes: AtomicU64::new(0),
            chunks: AtomicU64::new(0),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// Reading is very slow from a type that is not cached.
    fn memory_type(&self, allowed: u32) -> Option<u32> {
        let needed = vk::HOST_VISIBLE | vk::HOST_COHERENT;
        [needed | vk::HOST_CACHED, needed]
            .iter()
            .find_map(|wanted| {
                let mut types = (0..).zip(&self.memory_types);
                types.find(|&(index, own)| allowed >> index & 1 != 0 && own & wanted == *wanted)
            })
            .map(|(index, _)| index)
    }
}

impl Chunk {
    unsafe fn new(staging: &Arc<Staging>, size: u64) -> Option<Self> {
        let check = |status| (status == vk::SUCCESS).then_some(());
        let (driver, device) = (&staging.driver, staging.driver.device);
        staging.bytes.fetch_add(size, Relaxed);
        let earlier = staging.chunks.fetch_add(1, Relaxed);
        let mut chunk = Self {
            staging: staging.clone(),
            buffer: 0,
            memory: 0,
            size,
            mapped: 0,
        };
        if earlier >= MAX_CHUNKS {
            return None;
        }
        let info = vk::BufferCreateInfo {
            s_type: vk::BUFFER_CREATE_INFO,
            size,
            usage: vk::BUFFER_TRANSFER_SRC | vk::BUFFER_TRANSFER_DST,
            ..std::mem::zeroed()
        };
        let mut handle = 0;
        check((driver.CreateBuffer)(device, &info, null(), &mut handle))?;
        chunk.buffer = handle;
        let mut needs: vk::MemoryRequirements = std::mem::zeroed();
        (driver.GetBufferMemoryRequirements)(device, chunk.buffer, &mut needs);
        let info = vk::MemoryAllocateInfo {
            s_type: vk::MEMORY_ALLOCATE_INFO,
            p_next: null(),
            allocation_size: needs.size,
            memory_type_index: staging.memory_type(needs.memory_type_bits)?,
        };
        check((driver.AllocateMemory)(device, &info, null(), &mut handle))?;
        chunk.memory = handle;
        check((driver.BindBufferMemory)(device, chunk.buffer, handle, 0))?;
        let mut mapped = null_mut();
        let status = (driver.MapMemory)(device, handle, 0, vk::WHOLE_SIZE, 0, &mut mapped);
        chunk.mapped = mapped as usize;
        check(status).map(|()| chunk)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let driver = &self.staging.driver;
        // SAFETY: each command buffer that names the chunk holds it until it is reset.
        unsafe {
            (driver.DestroyBuffer)(driver.device, self.buffer, null());
            (driver.FreeMemory)(driver.device, self.memory, null());
        }
        self.staging.bytes.fetch_sub(self.size, Relaxed);
        self.staging.chunks.fetch_sub(1, Relaxed);
    }
}

impl Arena {
    pub unsafe fn take(&mut self, staging: &Arc<Staging>, size: u64) -> Option<Place> {
        let size = size.next_multiple_of(ALIGNMENT);
        if size > MOST_CHUNK / 4 {
            return Place::whole(staging, size);
        }
        let rest = match &mut self.rest {
            Some(rest) if rest.size >= size => rest,
            other => {
                let last = other.as_ref().map_or(0, |rest| rest.chunk.size);
                let usual = (2 * last).clamp(LEAST_CHUNK, MOST_CHUNK);
                other.insert(Place::whole(staging, usual.max(size))?)
            }
        };
        let place = Place {
            size,
            ..rest.clone()
        };
        rest.offset += size;
        rest.size -= size;
        Some(place)
    }
}

impl Place {
    unsafe fn whole(staging: &Arc<Staging>, size: u64) -> Option<Self> {
        Some(Self {
            chunk: Arc::new(Chunk::new(staging, size)?),
            offset: 0,
            size,
        })
    }

    pub fn buffer(&self) -> Handle {
        self.chunk.buffer
    }

    /// The device must be done with them.
    pub unsafe fn bytes(&self, offset: u64, length: u64) -> &[u8] {
        let start = self.chunk.mapped + (self.offset + offset) as usize;
        std::slice::from_raw_parts(start as *const u8, length as usize)
    }

    pub fn word(&self, offset: u64) -> &AtomicU32 {
        assert!(offset.is_multiple_of(4) && offset < self.size);
        let start = self.chunk.mapped + (self.offset + offset) as usize;
        // SAFETY: it is aligned, and stays mapped as long as the chunk lives.
        unsafe { AtomicU32::from_ptr(start as *mut u32) }
    }
}
