//! Finding and opening the device that runs the network.

use std::{fmt, str::FromStr, sync::OnceLock};

use burn::tensor::{
    Device,
    wgpu::{WgpuBackend, wgpu},
};

// Left to choose, wgpu can land on Mesa's OpenGL, which lacks what the kernels need.
const GRAPHICS_APIS: &[(WgpuBackend, wgpu::Backends)] = if cfg!(target_vendor = "apple") {
    &[(WgpuBackend::Metal, wgpu::Backends::METAL)]
} else if cfg!(windows) {
    &[
        (WgpuBackend::Vulkan, wgpu::Backends::VULKAN),
        (WgpuBackend::Dx12, wgpu::Backends::DX12),
    ]
} else {
    &[(WgpuBackend::Vulkan, wgpu::Backends::VULKAN)]
};

/// The kind of device that a user asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// A hardware GPU if one opens, else the CPU.
    #[default]
    Auto,
    /// The CPU, through burn-flex.
    Cpu,
    /// The best wgpu adapter, be it a software one. Never falls back to the CPU.
    Gpu,
    /// The CPU, through burn-ndarray.
    NdArray,
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            "ndarray" => Ok(Self::NdArray),
            _ => Err("the devices are auto, cpu, gpu and ndarray"),
        }
    }
}

/// A GPU was asked for, and none could be opened.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no usable GPU: {0}")]
pub struct NoGpu(String);

/// A GPU as wgpu sees it.
#[derive(Clone, Debug)]
pub struct Adapter {
    /// The driver's name for it.
    pub name: String,
    /// The graphics API that reaches it.
    pub api: &'static str,
    /// Whether it is an emulation on the CPU, such as lavapipe.
    pub software: bool,
    /// The largest buffer that a kernel can use, in bytes.
    pub buffer_limit: u64,
    backend: WgpuBackend,
}

impl Adapter {
    fn describe(adapter: &wgpu::Adapter, backend: WgpuBackend) -> Self {
        let (info, limits) = (adapter.get_info(), adapter.limits());
        Self {
            name: info.name,
            api: info.backend.to_str(),
            software: info.device_type == wgpu::DeviceType::Cpu,
            buffer_limit: limits
                .max_buffer_size
                .min(limits.max_storage_buffer_binding_size),
            backend,
        }
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.software { ", software" } else { "" };
        write!(f, "{}, {}{kind}", self.name, self.api)
    }
}

/// Lists the GPUs of this machine, hardware first.
pub fn adapters() -> Vec<Adapter> {
    let mut found = Vec::new();
    for &(backend, backends) in GRAPHICS_APIS {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let listed = cubecl::future::block_on(instance.enumerate_adapters(backends));
        found.extend(listed.iter().map(|one| Adapter::describe(one, backend)));
    }
    found.sort_by_key(|adapter| adapter.software);
    found
}

/// An open device.
#[derive(Clone, Debug)]
pub struct Processor {
    device: Device,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Flex,
    NdArray,
    Gpu(Adapter),
}

impl Processor {
    /// Opens the device that `choice` names.
    pub fn open(choice: DeviceChoice) -> Result<Self, NoGpu> {
        match choice {
            DeviceChoice::Cpu => Ok(Self::cpu()),
            DeviceChoice::Gpu => Self::gpu(),
            DeviceChoice::NdArray => Ok(Self {
                #[expect(deprecated, reason = "users can still select it")]
                device: Device::ndarray(),
                kind: Kind::NdArray,
            }),
            DeviceChoice::Auto if adapters().iter().all(|adapter| adapter.software) => {
                Ok(Self::cpu())
            }
            DeviceChoice::Auto => Ok(Self::gpu().unwrap_or_else(|_| Self::cpu())),
        }
    }

    /// The CPU, which always opens.
    pub fn cpu() -> Self {
        Self {
            device: Device::flex(),
            kind: Kind::Flex,
        }
    }

    fn gpu() -> Result<Self, NoGpu> {
        // burn refuses to set up one adapter twice in a process.
        static OPENED: OnceLock<Result<Processor, NoGpu>> = OnceLock::new();
        let open = || {
            let backend = adapters().first().map(|best| best.backend).ok_or_else(|| {
                NoGpu("found no Vulkan, Metal or DX12 adapter; check the graphics driver".into())
            })?;
            let (device, setup) = Device::wgpu_options()
                .graphics_api(backend)
                .init_with_setup()
                .map_err(|cause| NoGpu(cause.to_string()))?;
            let kind = Kind::Gpu(Adapter::describe(&setup.adapter, backend));
            Ok(Self { device, kind })
        };
        OPENED.get_or_init(open).clone()
    }

    /// The burn device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The adapter, if this is a GPU.
    pub fn adapter(&self) -> Option<&Adapter> {
        match &self.kind {
            Kind::Gpu(adapter) => Some(adapter),
            Kind::Flex | Kind::NdArray => None,
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.kind {
            Kind::Gpu(adapter) => return write!(f, "gpu ({adapter})"),
            Kind::Flex => "cpu",
            Kind::NdArray => "ndarray",
        };
        let threads = rayon::current_num_threads();
        write!(f, "{name} ({}, {threads} threads)", sedge_simd::name())
    }
}
