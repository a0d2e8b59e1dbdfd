//! Advice to the operating system about large allocations.

/// Below this size, few huge pages fit inside an allocation.
const LARGE: usize = 4 << 20;

/// Asks for huge pages behind memory that is about to be written for the first time. Faulting in small ones takes
/// about as long as a kernel that fills them.
#[inline]
pub fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    if bytes >= LARGE {
        advise(start, bytes);
    }
}

#[cfg(target_os = "linux")]
fn advise(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let len = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: this advice changes no contents and no permissions, and a refusal does no harm.
    unsafe { libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_: *mut u8, _: usize) {}
