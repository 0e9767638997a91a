//! The choice of SIMD instructions, made once at run time.

use std::sync::LazyLock;

use fearless_simd::Level;

static CHOSEN: LazyLock<(Level, &str)> = LazyLock::new(|| {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    {
        let held_to_avx2 = std::env::var_os("SEDGE_SIMD").is_some_and(|name| name == "avx2");
        match best.as_avx2() {
            Some(_) if best.as_avx512().is_some() && !held_to_avx2 => (best, "AVX-512"),
            Some(avx2) => (Level::Avx2(avx2), "AVX2"),
            None => (best, "SSE"),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    (best, if best.is_fallback() { "scalar" } else { "NEON" })
});

/// The widest instructions that this CPU has. `SEDGE_SIMD=avx2` rules out AVX-512.
#[inline]
pub fn level() -> Level {
    CHOSEN.0
}

/// The usual name of [`level`].
pub fn name() -> &'static str {
    CHOSEN.1
}
