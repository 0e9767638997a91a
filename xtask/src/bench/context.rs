//! What every benchmark needs: the binary, the peers, and ways to time them.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context as _, Result, ensure};
use sedge::{DeviceChoice, Processor};
use serde::{Deserialize, de::DeserializeOwned};

use crate::cargo;

/// Holds sedge, PyTorch and the libraries under it to AVX2.
const AVX2: [(&str, &str); 5] = [
    ("SEDGE_SIMD", "avx2"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR"),
];

/// Keeps glibc from handing freed tensors back to the system, which nearly halves PyTorch's step.
const KEEP_MEMORY: [(&str, &str); 2] = [
    ("MALLOC_MMAP_MAX_", "0"),
    ("MALLOC_TRIM_THRESHOLD_", "100000000000"),
];

#[derive(Clone)]
pub struct Context {
    pub sedge: PathBuf,
    pub python: PathBuf,
    pub benches: PathBuf,
    pub scratch: PathBuf,
    pub processor: Processor,
    /// The machine's best rate in a large matrix product.
    pub peak_flops: f64,
    held_to_avx2: bool,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    /// Unknown for work inside this process.
    pub peak_bytes: Option<f64>,
}

impl Cost {
    pub fn time(&self) -> String {
        match self.seconds {
            ..0.01 => format!("{:.2} ms", self.seconds * 1e3),
            ..1.0 => format!("{:.0} ms", self.seconds * 1e3),
            _ => format!("{:.2} s", self.seconds),
        }
    }

    pub fn memory(&self) -> String {
        self.peak_bytes
            .map_or_else(String::new, |bytes| format!("{:.0} MB", bytes / 1e6))
    }

    /// How many times as fast this is as `peer`.
    pub fn ratio(&self, peer: &Self) -> String {
        format!("{:.1}x", peer.seconds / self.seconds)
    }

    /// The median of several runs in this process, after one to warm up.
    pub fn of(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<Self> {
        work()?;
        let mut seconds = Vec::new();
        for _ in 0..runs {
            let start = Instant::now();
            work()?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        Ok(Self {
            seconds: seconds[runs / 2],
            peak_bytes: None,
        })
    }
}

impl Context {
    /// Builds sedge, installs the peers unless `SEDGE_PYTHON` names a Python that has them, and
    /// prints what the run is on.
    pub fn prepare(device: DeviceChoice, scratch: &Path) -> Result<Self> {
        let processor = Processor::open(device)?;
        let is_software = processor.adapter().is_some_and(|adapter| adapter.software);
        ensure!(
            !is_software,
            "{processor} is an emulation, and its times would mean nothing"
        );
        let (build, benches) = (cargo::build_folder()?, cargo::repository().join("benches"));
        let mut context = Self {
            sedge: cargo::build_sedge()?,
            python: env::var_os("SEDGE_PYTHON").map_or_else(
                || install_peers(&build, &benches),
                |python| Ok(python.into()),
            )?,
            benches,
            scratch: scratch.into(),
            processor,
            peak_flops: 0.0,
            held_to_avx2: false,
        };

        #[derive(Deserialize)]
        struct Machine {
            torch: String,
            peak_flops: f64,
        }
        let Machine { torch, peak_flops } = json(&mut context.peer("machine.py"))?;
        context.peak_flops = peak_flops;
        println!(
            "{}; PyTorch {torch}; matrix products peak at {:.0} GFLOP/s\n",
            context.processor,
            peak_flops / 1e9
        );
        Ok(context)
    }

    /// The same, with both sides held to AVX2, if they would otherwise use AVX-512.
    pub fn held_to_avx2(&self) -> Option<Self> {
        self.processor
            .to_string()
            .contains("AVX-512")
            .then(|| Self {
                held_to_avx2: true,
                ..self.clone()
            })
    }

    pub fn script(&self, name: &str) -> Command {
        let mut command = Command::new(&self.python);
        // The peers warn about their own imports.
        command.arg("-Wignore").arg(self.benches.join(name));
        if self.held_to_avx2 {
            // Code that PyTorch cached for AVX-512 gives NaN when it is compiled for AVX2.
            command.envs(AVX2).env(
                "TORCHINDUCTOR_CACHE_DIR",
                self.scratch.join("inductor-avx2"),
            );
        }
        command
    }

    /// A script that is given sedge's threads and device.
    pub fn peer(&self, name: &str) -> Command {
        let mut command = self.script(name);
        command.envs(KEEP_MEMORY);
        command.arg(format!("--threads={}", rayon::current_num_threads()));
        command.args(self.processor.adapter().map(|_| "--device=cuda"));
        command
    }

    /// Add a command that prints JSON, and this prints its median [`Cost`] and that `output`.
    pub fn timer(&self, runs: usize) -> Command {
        let mut command = self.script("process_time.py");
        command.arg(runs.to_string());
        command
    }

    /// A [`timer`](Self::timer) of a sedge command that runs a network.
    pub fn timed_sedge(&self, runs: usize, name: &str) -> Command {
        let device = if self.processor.adapter().is_some() {
            "--device=gpu"
        } else {
            "--device=cpu"
        };
        let mut command = self.timer(runs);
        command.arg(&self.sedge).args([name, "--json", device]);
        command
    }
}

fn install_peers(build: &Path, benches: &Path) -> Result<PathBuf> {
    let folder = build.join("peers");
    let python = folder.join("bin/python");
    if !python.exists() {
        output(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
    }
    eprintln!("installing the Python peers in {}", folder.display());
    output(
        Command::new(&python)
            .args(["-m", "pip", "install", "-r"])
            .arg(benches.join("requirements.txt")),
    )?;
    Ok(python)
}

pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

pub fn json<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    Ok(serde_json::from_slice(&output(command)?)?)
}
